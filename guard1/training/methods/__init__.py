"""One module for each `--method`, listed in `options.METHODS`. Each has `fit(task)`, which returns a Model."""
