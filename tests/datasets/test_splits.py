import subprocess
import sys

import pytest

from stc_geometric.datasets import load_splits
from stc_geometric.errors import InputError
from tests.datasets.samples import write_all_sqe


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("ntu", {}, "Choose one of: demo, ucla"),
        ("ucla", {"fold": 2}, "has a fixed split"),
        ("sbu", {"group": "s.."}, "has a fixed split"),
        ("ucla", {"skeleton": "coco17"}, "has the skeleton ucla20"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(tmp_path, name, options, cause):
    with pytest.raises(InputError, match=cause):
        load_splits(name, write_all_sqe(tmp_path), **options)


def test_the_table_loads_no_torch():
    code = "import sys; from stc_geometric.datasets import DATASETS; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
