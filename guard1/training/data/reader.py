"""Tells the forms of labelled data apart."""

import os
import shutil
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from guard1.errors import InputError
from guard1.logbook.reader import is_deployment
from guard1.training.data.boxes import YOLO_NAME_FILES, read_coco, read_voc, read_yolo, text_of
from guard1.training.data.dataset import Dataset, LabelledFrame, note, some
from guard1.training.data.images import Images, read_class_folders
from guard1.training.data.reviewed import read_reviewed
from guard1.training.data.tables import is_ecotaxa, read_ecotaxa, read_feature_table
from guard1.training.data.tool_exports import TOOLS, Tool, read_export

REVIEWED = "reviewed deployment"


@contextmanager
def open_dataset(source: Path | str, labels: Path | None = None) -> Iterator[Dataset]:
    """The paths of the items hold until the block ends. `labels` is a deployment's file from `guard1 review`."""
    source = Path(source)
    if not source.exists():
        raise InputError(f"{source} does not exist. Give a folder of labelled images, or a table.")
    if is_deployment(source):
        with tempfile.TemporaryDirectory() as scratch:
            items, label_ids = read_reviewed(source, labels, Path(scratch))
            yield Dataset(source, REVIEWED, items, label_ids=label_ids)
    elif labels:
        raise InputError(f"--labels goes with a deployment folder, and {source} is none. Leave it out.")
    elif source.suffix.lower() == ".zip" and source.is_file():
        with tempfile.TemporaryDirectory() as scratch:
            yield _read_folder(_unpacked(source, Path(scratch)))._replace(source=source)
    else:
        yield (_read_folder if source.is_dir() else _read_file)(source.resolve())._replace(source=source)


def _unpacked(archive: Path, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(archive) as file:
            if sum(member.file_size for member in file.infolist()) > shutil.disk_usage(folder).free / 2:
                raise InputError(f"{archive} is too large for {folder.parent}. Unpack it, and give the folder.")
            file.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(f"{archive} cannot be unpacked ({error}). Copy it again, or give a folder.") from error
    inside = [path for path in folder.iterdir() if path.name != "__MACOSX"]
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder


def _read_file(file: Path) -> Dataset:
    root = file.parent.parent if file.parent.name.lower() == "annotations" else file.parent
    if any(_is_from(tool, file) for tool in TOOLS) or file.suffix.lower() == ".json":
        return _read_images(root, defaultdict(list, {file.suffix.lower(): [file]}), only_boxes=True)
    match file.suffix.lower():
        case ".yaml" | ".yml":
            return _read_folder(file.parent)
        case ".csv" | ".tsv" | ".txt" if is_ecotaxa(file):
            return Dataset(file, "EcoTaxa export", *read_ecotaxa([file], file.parent))
        case ".csv" | ".tsv" | ".txt":
            return Dataset(file, "feature table", read_feature_table(file))
    raise InputError(f"{file} is not labelled data. Give a folder, a ZIP file, a COCO file or a CSV table.")


def _read_folder(root: Path) -> Dataset:
    files = _annotation_files(root)
    if tables := [file for file in files[".tsv"] + files[".txt"] if file.name.lower().startswith("ecotaxa")]:
        return Dataset(root, "EcoTaxa export", *read_ecotaxa(tables, root))
    return _read_images(root, files)


def _read_images(root: Path, files: dict[str, list[Path]], only_boxes: bool = False) -> Dataset:
    images = Images(root)
    if boxes := _read_boxes(files, images):
        if turned := images.perhaps_turned:
            note(
                f"{len(turned)} images have an orientation tag ({some(turned, 2)}), and their annotations cannot show "
                "whether the tool obeyed it. Their boxes are taken to be on the turned image, as most tools show it."
            )
        return Dataset(root, f"{boxes[0]} boxes", boxes[1])
    if only_boxes:
        raise InputError(f"{files['.json'][0]} is not from COCO, Label Studio or Create ML. Give one that is.")
    return Dataset(root, "class folders", read_class_folders(images))


def _read_boxes(files: dict[str, list[Path]], images: Images) -> tuple[str, list[LabelledFrame]] | None:
    """The name of the format, and its frames."""
    if coco := [file for file in files[".json"] if _holds(file, b'"annotations"') and not _is_list(file)]:
        return "COCO", read_coco(coco, images)
    for tool in TOOLS:
        if exports := [file for file in files[tool.suffix] if _is_from(tool, file)]:
            # An image without boxes may have a file of its own, which lacks the sign.
            beside = [file for file in files[tool.suffix] if images.find(file.stem, file)]
            return tool.name, read_export(tool, sorted({*exports, *beside}), images)
    if voc := [file for file in files[".xml"] if _holds(file, b"<annotation") or images.find(file.stem, file)]:
        return "VOC", read_voc(voc, images)
    yolo = [file for file in files[".txt"] if file.name not in YOLO_NAME_FILES]
    if any(file.parent.name == "labels" or images.find(file.stem, file) for file in yolo):
        lists = [file for found in files.values() for file in found if file.name in YOLO_NAME_FILES]
        return "YOLO", read_yolo(yolo, files[".yaml"] + files[".yml"] + lists, images)
    return None


def _is_from(tool: Tool, file: Path) -> bool:
    return file.suffix.lower() == tool.suffix and _holds(file, tool.sign)


def _holds(file: Path, sign: bytes) -> bool:
    return sign in file.read_bytes().lower()


def _is_list(file: Path) -> bool:
    """Label Studio and Create ML write a list of images, where COCO has one object."""
    return text_of(file).lstrip().startswith("[")


def _annotation_files(root: Path) -> dict[str, list[Path]]:
    """By suffix."""
    files = defaultdict(list)
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        for name in sorted(names):
            suffix = name[name.rfind(".") :].lower()
            wanted = suffix in (".csv", ".tsv", ".txt", ".json", ".xml", ".yaml", ".yml") or name in YOLO_NAME_FILES
            if wanted and not name.startswith(".") and Path(folder, name).is_file():
                files[suffix].append(Path(folder, name))
    return files
