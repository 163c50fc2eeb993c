import pytest

from stc_geometric.errors import InputError
from stc_geometric.models.configs import parse_python, read_config


def test_variables_subscripts_and_inheritance(tmp_path):
    (tmp_path / "base.py").write_text(
        "model = dict(backbone=dict(a=1, b=2), head=dict(c=3))\nsteps = [1, 2]\n"
    )
    (tmp_path / "child.py").write_text(
        "\ufeff_base_ = ['base.py', 'mmaction::_base_/default_runtime.py']\r\nn = -4\r\n"
        "model = dict(backbone={'b': n}, head=dict(_delete_=True, d=(5, 6)))\r\n"
        "data = dict(val=[n])\r\ndata['test'] = data['val']\r\nsteps = [3]\r\n",
        encoding="utf-8",
    )
    assert read_config(tmp_path / "child.py") == {
        "n": -4,
        "model": {"backbone": {"a": 1, "b": -4}, "head": {"d": (5, 6)}},
        "data": {"val": [-4], "test": [-4]},
        "steps": [3],
    }


def test_nothing_runs(tmp_path):
    touch = f"open({str(tmp_path / 'touched')!r}, 'w')"
    (tmp_path / "config.py").write_text(f"import os\n{touch}\nlog = {touch}\nframes = 10\n")
    assert read_config(tmp_path / "config.py")["frames"] == 10
    (tmp_path / "config.yaml").write_text(f"log: !!python/object/apply:open [{tmp_path / 'touched'}, w]")
    with pytest.raises(InputError, match=r"config\.yaml: it is not plain YAML"):
        read_config(tmp_path / "config.yaml")
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    "code",
    ["feats = ['b' * 1]", "feats = ['j']\nfeats.append('b')", "feats = ['j']\nif True:\n  feats = ['b']"],
)
def test_a_value_that_code_would_set_is_refused_where_it_is_used(code):
    config = parse_python(code + "\nstep = dict(feats=feats)")
    with pytest.raises(InputError, match=r"line \d of the config computes"):
        [name == "j" for name in config["step"]["feats"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [("_base_ = 'config.py'", "at most"), ("<html>", "no config in Python"), ("#" * 10**6 + "\n", "at most")],
    ids=["cycle", "page", "long"],
)
def test_bad_files_are_named(tmp_path, text, message):
    (tmp_path / "config.py").write_text(text)
    with pytest.raises(InputError, match=rf"config\.py: .*{message}"):
        read_config(tmp_path / "config.py")
