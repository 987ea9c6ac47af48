import os
from weakref import WeakSet

import numpy as np

from likewise.core.cache import DiskCache, digest
from likewise.core.lru import LRUCache


def test_a_value_is_made_once_and_again_after_damage(tmp_path):
    made = []

    def make():
        made.append(1)
        return {"a": np.arange(6).reshape(2, 3).T}

    for _ in range(2):
        assert DiskCache(tmp_path).fetch("key", make)["a"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert len(made) == 1
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-5])
    assert DiskCache(tmp_path).fetch("key", make)["a"].shape == (3, 2) and len(made) == 2
    path.write_bytes(path.read_bytes().replace(b"\5\0\0\0", bytes(4)))
    assert DiskCache(tmp_path).fetch("key", make)["a"].tolist() == [[0, 3], [1, 4], [2, 5]] and len(made) == 3


def test_a_user_with_no_home_gets_no_cache_in_the_working_folder(monkeypatch):
    monkeypatch.delenv("LIKEWISE_CACHE")
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name: f"~/.cache/{name}")
    assert DiskCache().folder.is_absolute()


def test_it_stays_within_its_limit_and_leaves_other_files_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    os.utime(tmp_path / "notes.txt", (0, 0))
    cache = DiskCache(tmp_path, limit=100_000)
    for number in range(60):
        cache.fetch(str(number), lambda: {"a": np.zeros(5000, np.uint8)})
    assert 50_000 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 106_000
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_folder_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    assert DiskCache(tmp_path / "file" / "cache").fetch("key", lambda: {"a": np.ones(2)})["a"].sum() == 2


def test_digests_tell_shape_type_and_mask_apart():
    a = np.zeros((2, 4), np.uint8)
    variants = [a, a.reshape(4, 2), a.view(np.int8), np.ma.array(a, mask=np.eye(2, 4))]
    assert len({digest(variant) for variant in variants}) == 4
    assert digest(a) == digest(np.asfortranarray(a))


def test_a_memory_cache_drops_what_was_used_longest_ago():
    cache = LRUCache(items=2)
    for key in "abac":
        cache.get(key, lambda key=key: key)
    assert [cache.peek(key) for key in "abc"] == ["a", None, "c"]


def test_memory_caches_share_one_budget(monkeypatch):
    monkeypatch.setattr("likewise.core.lru._caches", WeakSet())
    monkeypatch.setattr("likewise.core.lru.BUDGET", 350)
    first, second = LRUCache(megabytes=1), LRUCache(megabytes=1)
    for cache, key in ((first, 0), (first, 1), (second, 0), (second, 1)):
        cache.put(key, np.zeros(100, np.uint8))
    assert [cache.peek(key) is None for cache in (first, second) for key in (0, 1)] == [True, False, False, False]
