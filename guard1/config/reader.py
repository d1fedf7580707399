"""Reads YAML into any Settings type.

Every value is taken as text and read by the type of its setting. So YAML's own guesses (18:30 as a number, `no` as a
boolean, 1e-3 as a string) never apply.
"""

import math
import re
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
import yaml

from guard1.config.values import Doubted, NotNegative, PathMark, Settings, Spelled, suggest
from guard1.errors import ConfigError

MAX_FILE_BYTES = 256 * 1024

S = TypeVar("S", bound=Settings)

_BOOLEANS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_PLUS_MINUS = re.compile(r"±|\+/?[-−]")
_NULLS = ("", "~", "null", "none")


def read_settings(path: Path, kind: type[S]) -> S:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Give the path of a YAML file.") from error
    return parse_settings(content, kind, path)


def parse_settings(content: bytes, kind: type[S], path: Path) -> S:
    """`path` names the file in messages, and relative paths in it start from its folder."""
    settings: S = _Reader(path).read(_compose(content, path), kind, "")
    return settings


def with_absolute_paths(path: Path, keys: tuple[str, ...]) -> str:
    """The file's text, for use in another folder. Each key is at its top level, and holds a path or a list of them."""
    text = path.read_text("utf-8-sig", errors="replace")
    root = _compose(text.encode(), path)
    values = [value for name, value in root.value if name.value in keys] if isinstance(root, yaml.MappingNode) else []
    items = [item for value in values for item in (value.value if isinstance(value, yaml.SequenceNode) else [value])]
    # From the end, so that the places of the earlier ones hold.
    for item in reversed(items):
        if isinstance(item, yaml.ScalarNode) and not _is_null(item):
            quoted = msgspec.json.encode(str(path.absolute().parent / Path(item.value).expanduser())).decode()
            text = text[: item.start_mark.index] + quoted + text[item.end_mark.index :]
    return text


def _compose(content: bytes, path: Path) -> yaml.Node:
    if len(content) > MAX_FILE_BYTES:
        raise ConfigError(f"{path} is over {MAX_FILE_BYTES // 1024} kB, too large for a file of settings.")
    try:
        # Text pasted from a page or a word processor has no-break spaces, which YAML does not take for spaces.
        root: yaml.Node | None = yaml.compose(content.replace("\xa0".encode(), b" "), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        mend = "Indent with spaces, not tabs." if "\\t" in str(error.problem) else "Check its indentation and quotes."
        raise ConfigError(f"{path}, line {line}: not valid YAML ({error.problem}). {mend}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise ConfigError(f"{path} is not YAML text. Save it as plain text in UTF-8.") from error
    if root is None:
        raise ConfigError(f"{path} holds no settings. `guard1 init` writes a commented example.")
    return root


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self, node: yaml.Node, hint: Any, key: str) -> Any:
        hint, optional = without_none(hint)
        bare = bare_type(hint)
        is_section = isinstance(bare, type) and issubclass(bare, Settings)
        # A heading with nothing under it is a section with its defaults, not a device that has silently gone.
        if optional and _is_null(node) and (node.value or not is_section):
            return None
        if is_section:
            return self._section(node, bare, key)
        if get_origin(bare) is tuple:
            items = node.value if isinstance(node, yaml.SequenceNode) else [] if _is_null(node) else [node]
            return tuple(self.read(item, get_args(bare)[0], key) for item in items)
        if not isinstance(node, yaml.ScalarNode):
            raise self._error(node, key, "expected one value, not a list or a section.")
        try:
            return self._scalar(node.value.strip(), hint, bare, key)
        except ValueError as error:
            raise self._error(node, key, str(error)) from error

    def _section(self, node: yaml.Node, kind: type[Settings], key: str) -> Settings:
        if not isinstance(node, yaml.MappingNode) and not _is_null(node):
            raise self._error(node, key, "expected a section of `key: value` lines, with a space after each colon.")
        fields = {_yaml_key(field): field for field in msgspec.structs.fields(kind)}
        values: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for name_node, value_node in node.value if isinstance(node, yaml.MappingNode) else ():
            name = name_node.value.strip() if isinstance(name_node, yaml.ScalarNode) else "?"
            full_key = f"{key}.{name}".lstrip(".")
            if name not in fields:
                raise self._error(name_node, full_key, f"unknown key. {suggest(name, list(fields))}")
            if name in lines:
                raise self._error(name_node, full_key, f"repeated; it is also on line {lines[name]}. Keep one.")
            lines[name] = name_node.start_mark.line + 1
            values |= self._field(value_node, fields[name], full_key)
        if missing := [name for name, field in fields.items() if field.required and name not in lines]:
            raise self._error(node, key, f"missing {', '.join(missing)}, for which there is no default.")
        try:
            return kind(**values)
        except ValueError as error:
            raise self._error(node, key, str(error)) from error

    def _field(self, node: yaml.Node, field: msgspec.structs.FieldInfo, key: str) -> dict[str, Any]:
        """Its value, and that of the field for its doubt if it is written with one."""
        doubted = next((mark for mark in get_args(without_none(field.type)[0]) if isinstance(mark, Doubted)), None)
        parts = _PLUS_MINUS.split(node.value, 1) if doubted and isinstance(node, yaml.ScalarNode) else []
        if not doubted or len(parts) < 2:
            return {field.name: self.read(node, field.type, key)}
        value, doubt = (yaml.ScalarNode(node.tag, part.removesuffix("%"), node.start_mark, style="'") for part in parts)
        number = self.read(value, field.type, key)
        scale = number / 100 if parts[1].endswith("%") else 1
        return {field.name: number, doubted.field: scale * self.read(doubt, NotNegative, key)}

    def _scalar(self, text: str, hint: Any, bare: Any, key: str) -> Any:
        if not text:
            raise ValueError("has no value. Give one, or remove the line.")
        value: object
        if PathMark in get_args(hint):
            value = str(self._path.absolute().parent / Path(text).expanduser())
        elif spelled := _spelling(hint):
            value = spelled.parse(text)
        elif bare is bool:
            value = _choose(text, _BOOLEANS)
        elif get_origin(bare) is Literal:
            value = _choose(text, {str(choice).lower(): choice for choice in get_args(bare)})
        elif bare in (int, float):
            value = _number(text, unit=key.rpartition("_")[2])
        else:
            value = text
        try:
            return msgspec.convert(value, hint, strict=False)
        except msgspec.ValidationError as error:
            wanted = str(error).replace("`int`", "a whole number").replace("`float`", "a number")
            raise ValueError(f"'{text}' is not allowed. {wanted.replace('`str`', 'text').split(', got')[0]}.") from None

    def _error(self, node: yaml.Node, key: str, cause: str) -> ConfigError:
        return ConfigError(f"{self._path}, line {node.start_mark.line + 1}: {key + ': ' if key else ''}{cause}")


def _is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value.lower() in _NULLS


def without_none(hint: Any) -> tuple[Any, bool]:
    if get_origin(hint) in (Union, UnionType):
        return next(member for member in get_args(hint) if member is not NoneType), True
    return hint, False


def bare_type(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) is Annotated else hint


def _spelling(hint: Any) -> Spelled | None:
    return next((mark for mark in get_args(hint) if isinstance(mark, Spelled)), None)


def _yaml_key(field: msgspec.structs.FieldInfo) -> str:
    spelled = _spelling(without_none(field.type)[0])
    return field.name.removesuffix(spelled.suffix) if spelled else field.name


def _choose(text: str, choices: dict[str, Any]) -> Any:
    if text.lower() not in choices:
        raise ValueError(f"'{text}' is not allowed. {suggest(text, list(choices))}")
    return choices[text.lower()]


def _number(text: str, unit: str) -> float:
    """A number, which may repeat the unit that ends its key: `depth_m: 20 m`."""
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,8}", text):
        return int(text, 16)
    match = re.fullmatch(
        r"([+-]?(?:\d[\d_]*\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*([^\W\d]\S*|%)?", text.lower().replace("−", "-")
    )
    if not match or not math.isfinite(number := float(match[1])):
        raise ValueError(f"'{text}' is not a number. Use a point for decimals, and no separator for thousands.")
    if match[2] and match[2] != unit:
        raise ValueError(f"'{text}' has the wrong unit. Write a plain number, in the unit that ends the key.")
    return number
