import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spillover.core.checksums import checksum_file, is_intact, sealed, verified
from spillover.core.errors import Damaged
from tests.support.damage import flip


@given(st.binary(min_size=1, max_size=300), st.data())
def test_any_flipped_bit_is_caught_and_its_file_named(tmp_path_factory, content, data):
    with sealed(path := tmp_path_factory.mktemp("sealed") / "month.parquet") as partial:
        partial.write_bytes(content)
    assert verified(path) == path
    flip(path, data.draw(st.integers(0, len(content) - 1)), data.draw(st.integers(0, 7)))
    with pytest.raises(Damaged, match=r"month\.parquet is damaged.*Do this\.") as raised:
        verified(path, "Do this.")
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_a_folder_is_whole_only_with_all_its_files(tmp_path):
    with sealed(folder := tmp_path / "fit") as partial:
        (partial / "bundle").mkdir(parents=True)
        for name in ("pds.npy", "bundle/weights.json"):
            (partial / name).write_text(name)
    (folder / ".DS_Store").touch()
    checksum_file(folder / "pds.npy").unlink()
    assert is_intact(folder)
    (folder / "bundle/weights.json").unlink()
    with pytest.raises(Damaged, match=r"weights\.json is missing"):
        verified(folder)
