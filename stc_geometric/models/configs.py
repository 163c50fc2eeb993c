"""Reading other libraries' config files as data. Those written in Python are parsed, and never run."""

import ast
from pathlib import Path
from typing import Any

from stc_geometric.errors import InputError
from stc_geometric.io.source import blame

Config = dict[str, Any]

MAX_BYTES = 1_000_000
MAX_FILES = 32  # a config and all that it inherits from


class Computed:
    """Stands for a value that only running the config would give. Using it is refused."""

    def __init__(self, node: ast.expr) -> None:
        self.line = node.lineno

    def _refuse(self, *_: Any) -> Any:
        raise InputError(
            f"line {self.line} of the config computes a value that is needed. Write the value out."
        )

    __bool__ = __eq__ = __getitem__ = __getattr__ = __index__ = __iter__ = __hash__ = _refuse


def read_config(path: Path, seen: list[Path] | None = None) -> Config:
    """Reads the YAML of st-gcn or CTR-GCN, or the Python of PYSKL or MMAction2 with the files it inherits from."""
    seen = [] if seen is None else seen
    seen.append(path)
    with blame(path):
        if len(seen) > MAX_FILES or path.stat().st_size > MAX_BYTES:
            raise InputError(f"expected a config of at most {MAX_BYTES:,} bytes and {MAX_FILES} files.")
        if path.suffix.lower() in (".yaml", ".yml"):
            return _parse_yaml(path.read_bytes())
        config = parse_python(path.read_bytes())
        bases = config.pop("_base_", [])
        for name in [bases] if isinstance(bases, str) else bases:
            if (
                path.parent / name
            ).is_file():  # a config that was copied alone may still say all that matters
                config = _merged(read_config(path.parent / name, seen), config)
        return config


def _parse_yaml(content: bytes) -> Config:
    import yaml

    try:
        config = yaml.safe_load(content)
    except yaml.YAMLError as error:
        raise InputError(f"it is not plain YAML ({' '.join(str(error).split()):.200}).") from None
    if not isinstance(config, dict):
        raise InputError("it holds no settings.")
    return config


def parse_python(source: str | bytes) -> Config:
    """The variables that a config assigns.

    Example:
        >>> parse_python("stream = 'b'\\nstep = dict(type='GenSkeFeat', feats=[stream])")["step"]
        {'type': 'GenSkeFeat', 'feats': ['b']}
    """
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError) as error:
        raise InputError(f"it is no config in Python ({error}). A YAML file must end in .yaml.") from None
    names: Config = {}
    for statement in statements:
        if isinstance(statement, ast.Assign) and all(
            _assign(t, statement.value, names) for t in statement.targets
        ):
            continue
        for node in ast.walk(statement):  # code that is not followed may change whatever it mentions
            if isinstance(node, ast.Name) and (
                isinstance(node.ctx, ast.Store) or isinstance(names.get(node.id), dict | list)
            ):
                _forget(node, names)
    return names


def _forget(name: ast.Name, names: Config) -> None:
    held = names.get(name.id)
    if isinstance(held, list):  # other variables may hold the same list or dict
        held[:] = [Computed(name)]
    elif isinstance(held, dict):
        held.update(dict.fromkeys(held, Computed(name)))
    names[name.id] = Computed(name)


def _assign(target: ast.expr, value: ast.expr, names: Config) -> bool:
    if isinstance(target, ast.Name):
        names[target.id] = _value(value, names)
        return True
    if isinstance(target, ast.Subscript):
        try:
            _value(target.value, names)[_value(target.slice, names)] = _value(value, names)
        except LookupError, TypeError, InputError:
            return False
        return True
    return False


def _value(node: ast.expr, names: Config) -> Any:
    try:
        match node:
            case ast.Name(name):
                return names[name]
            case ast.List(items):
                return [_value(item, names) for item in items]
            case ast.Tuple(items):
                return tuple(_value(item, names) for item in items)
            case ast.Dict(keys, values):
                return {ast.literal_eval(k): _value(v, names) for k, v in zip(keys, values, strict=True)}  # type: ignore[arg-type]
            case ast.Call(ast.Name("dict"), [], keywords) if all(keyword.arg for keyword in keywords):
                return {keyword.arg: _value(keyword.value, names) for keyword in keywords}
            case ast.Subscript(container, key):
                return _value(container, names)[_value(key, names)]
        return ast.literal_eval(node)
    except LookupError, TypeError, ValueError:
        return Computed(node)


def _merged(base: Any, child: Any, depth: int = 6) -> Any:
    """Dicts merge key by key, unless the child's says ``_delete_``. Anything else is replaced."""
    if not (isinstance(base, dict) and isinstance(child, dict) and depth) or child.pop("_delete_", False):
        return child
    return base | {key: _merged(base.get(key), value, depth - 1) for key, value in child.items()}


def lookup(config: Any, *keys: str) -> Any:
    """The value under nested keys, or ``None``."""
    for key in keys:
        config = None if config is None else config.get(key)
    return config
