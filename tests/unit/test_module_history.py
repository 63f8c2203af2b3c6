"""The store's records of what each module held."""

from lab import put

from modproof.config.site import Site
from modproof.history.files import StoreFiles
from modproof.survey.installs import module_history


def test_a_file_that_only_could_not_be_read_is_kept_although_another_is_damaged(place):
    (place / "unreadable").symlink_to("unreadable")  # The filesystem gives an error, as for a lost server.
    put(place / "damaged", "no gzip")
    files = StoreFiles(place, Site())
    files.exists = lambda name: name in ("unreadable", "damaged")
    assert not module_history._read(files, ["damaged", "absent"]).may_recover
    assert module_history._read(files, ["unreadable", "damaged"]).may_recover
    assert module_history._read(files, ["damaged", "unreadable"]).may_recover
