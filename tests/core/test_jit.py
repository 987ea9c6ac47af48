from numba.core import caching

from likewise.core.jit import kernel


def test_a_kernel_compiles_where_no_cache_folder_can_be_written(monkeypatch):
    def refuse(locator):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert kernel()(lambda x: x + 1)(2) == 3
