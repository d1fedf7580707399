"""A local page on which to label crops and mark missed animals."""
