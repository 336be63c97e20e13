import tempfile
import unicodedata
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewfit.errors import InputError, UnreadableImageError
from fewfit.images import limits
from fewfit.images.sources import as_source, content_hash, source_name
from fewfit.inputs.finding import find_images
from fewfit.inputs.labelled import read_labelled

CLUTTER = [
    ".DS_Store",
    "cat/._1.png",
    "cat/Thumbs.db",
    "__MACOSX/cat/1.png",
    ".ipynb_checkpoints/1.png",
    "cat/.ipynb_checkpoints/1.png",
]


def named(images):
    return [(s.name, label) for s, label in zip(images.sources, images.labels, strict=True)]


def test_clutter_is_neither_a_class_nor_an_image_nor_worth_naming(make_files, tmp_path):
    data = read_labelled(make_files(tmp_path, "cat/1.png", "dog/deep/er/2.PNG", "dog/3", *CLUTTER))
    assert named(data.train) == [("1.png", "cat"), ("3", "dog"), ("2.PNG", "dog")]
    assert (data.val, data.test, data.skipped) == (None, None, ())


def test_damaged_and_unsupported_files_are_listed_and_loose_ones_are_named(make_files, tmp_path):
    make_files(tmp_path, "cat/1.png", "cover.png")
    (tmp_path / "cat/2.NEF").write_text("raw")
    (tmp_path / "cat/3.jpg").touch()
    (tmp_path / "cat/4.jpg").symlink_to("nowhere")
    data = read_labelled(tmp_path)
    assert [source.name for source in data.train.sources] == ["1.png", "2.NEF", "3.jpg", "4.jpg"]
    assert [Path(skipped.path).name for skipped in data.skipped] == ["cover.png"]


@pytest.mark.parametrize("val", ["val", "Valid", "validation"])
def test_split_folders_are_read_whatever_lies_beside_them(val, make_files, tmp_path):
    make_files(tmp_path, "Train/a/1.png", "Train/b/2.png", f"{val}/a/3.png", f"{val}/b/", "logs/")
    data = read_labelled(make_files(tmp_path, "test/new/4.png", "figures/5.png"))
    assert (data.train.classes, data.val.classes, data.test.classes) == (
        ("a", "b"),
        ("a",),
        ("new",),
    )
    assert {Path(skipped.path).name for skipped in data.skipped} == {"5.png", "b", "logs"}


def test_a_test_folder_alone_is_never_training_data(make_files, tmp_path):
    data = read_labelled(make_files(tmp_path, "test/a/1.png", "test/b/2.png"))
    assert (len(data.train), len(data.test)) == (0, 2)


def test_an_unlabelled_test_folder_is_skipped_with_its_sample_submission(make_files, tmp_path):
    (tmp_path / "sample_submission.csv").write_text("file,species\n3.png,a\n")
    data = read_labelled(make_files(tmp_path, "train/a/1.png", "train/b/2.png", "test/3.png"))
    assert (len(data.train), data.test, len(data.skipped)) == (2, None, 2)


@pytest.mark.parametrize("prefix", ["", "train/"])
def test_a_class_named_train_or_test_is_a_class(prefix, make_files, tmp_path):
    make_files(tmp_path, *(f"{prefix}{name}/1.png" for name in ("bus", "test", "train")))
    assert read_labelled(tmp_path).train.classes == ("bus", "test", "train")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["cat/1.png", "dog/"], "'dog' has no images"),
        (["train/cat/", "val/cat/1.png"], "train has no images"),
        (["cat/"], "has no images"),
        (["1.png"], "no class folders"),
        (["train/1.png", "test/2.png"], "no class folders"),
        (["train/Cat/1.png", "test/cat/2.png"], "'Cat' and 'cat'"),
        (["train/steam/1.png", "bus/red/2.png"], "could be a split"),
    ],
)
def test_a_faulty_layout_is_named(names, message, make_files, tmp_path):
    with pytest.raises(InputError, match=message):
        read_labelled(make_files(tmp_path, *names))


def test_macos_and_windows_spellings_are_one_class(make_files, tmp_path):
    decomposed = unicodedata.normalize("NFD", "crème 猫")
    data = read_labelled(make_files(tmp_path, "train/crème 猫/1.png", f"test/{decomposed}/2.png"))
    assert data.train.classes == data.test.classes == ("crème 猫",)


def test_links_are_followed_and_loops_add_nothing(make_files, tmp_path):
    make_files(tmp_path, "data/cat/1.png", "elsewhere/dog/2.png", "more/3.png")
    links = {"dog": "elsewhere/dog", "cat/more": "more", "cat/up": ".", "again": "data"}
    links |= {"dog/back": "data", "dog/cats": "data/cat", "cat/self": "data/cat/self"}
    for link, target in links.items():
        (tmp_path / "data" / link).symlink_to(tmp_path / target)
    expected = [("1.png", "cat"), ("3.png", "cat"), ("2.png", "dog")]
    assert named(read_labelled(tmp_path / "data").train) == expected
    assert len(list(find_images(tmp_path / "data"))) == 3
    left = {Path(skipped.path).name for skipped in read_labelled(tmp_path / "data").skipped}
    assert left == {"up", "again", "back", "cats", "self"}


def test_read_only_data_is_read_and_left_unchanged(make_files, make_zip, tmp_path):
    data = make_files(tmp_path / "data", "a/1.png", "b/2.png")
    archive = make_zip(data, data.with_suffix(".zip"))
    before = sorted(tmp_path.rglob("*"))
    data.chmod(0o555)
    assert named(read_labelled(data).train) == named(read_labelled(archive).train)
    assert sorted(tmp_path.rglob("*")) == before


def test_augmented_copies_share_a_group_with_their_original(make_files, make_zip, tmp_path):
    names = ["a/1.fewfit-copy-x.png", "a/1.fewfit-copy-y.png", "a/1.jpg", "a/2.jpg", "b/1.jpg"]
    data = make_files(tmp_path / "data", *names)
    archive = make_zip(data, tmp_path / "data.zip")
    for read in (
        read_labelled(data),
        read_labelled(archive),
        read_labelled([data / n for n in names], list("aaaab")),
    ):
        group, *rest = read.train.groups
        assert rest == [group, group, None, None]
        assert "/" not in group
    declared = read_labelled([data / n for n in names], list("aaaab"), [None, "q", "p", "p", "r"])
    assert len(set(declared.train.groups[:4])) == 1
    assert declared.train.groups[4] == "r"


name = st.text("abé猫 =<-", min_size=1, max_size=4).filter(
    lambda text: " " not in (text[0], text[-1])
)
paths = st.lists(st.lists(name, min_size=1, max_size=3).map("/".join), min_size=1, max_size=6)


@given(paths, st.sets(st.sampled_from(CLUTTER)), st.sampled_from(["", "wrapper/"]))
def test_a_folder_and_its_zip_give_each_image_once_under_its_class(
    make_files, make_zip, stems, clutter, wrapper
):
    files = {f"{label}/{stem}.png" for label in ("cat", "é 猫") for stem in stems}
    with tempfile.TemporaryDirectory() as scratch:
        folder = make_files(Path(scratch, "data"), *files, *clutter)
        archive = make_zip(folder, Path(scratch, "data.zip"), wrapper)
        images = read_labelled(folder).train
        assert sorted(images.sources) == sorted(folder / file for file in files)
        assert images.labels == tuple(s.relative_to(folder).parts[0] for s in images.sources)
        assert list(find_images(folder)) == list(images.sources)
        zipped = read_labelled(archive).train
        assert named(zipped) == named(images)
        assert tuple(as_source(source_name(s)) for s in zipped.sources) == zipped.sources
        assert content_hash(zipped.sources[0]) == content_hash(images.sources[0])


def test_zips_from_windows_and_macos_are_read_and_no_name_leads_outside(tmp_path):
    path = tmp_path / "data.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for member in ("cafXX/1.png", "dog\\2.png", "../../dog/3.png"):
            archive.writestr(member, b"")
    path.write_bytes(path.read_bytes().replace(b"cafXX", "café".encode()))
    assert named(read_labelled(path).train) == [
        ("1.png", "café"),
        ("2.png", "dog"),
        ("3.png", "dog"),
    ]
    assert list(tmp_path.iterdir()) == [path]


def test_a_damaged_zip_is_named(tmp_path):
    (tmp_path / "data.zip").write_text("<html>")
    with pytest.raises(InputError, match=r"data\.zip cannot be read as a zip"):
        read_labelled(tmp_path / "data.zip")


def test_a_zip_that_declares_a_huge_size_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("a/1.png", b"")
        archive.infolist()[0].file_size = 3_000_000_000
    with pytest.raises(InputError, match=r"would unpack to 3\.0 GB"):
        read_labelled(tmp_path / "data.zip")


def test_a_zip_of_too_many_files_is_refused_from_its_end_record(
    make_files, make_zip, tmp_path, monkeypatch
):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)  # so that it writes a zip64 record
    monkeypatch.setattr(limits, "MAX_ARCHIVE_MEMBERS", 2)
    archive = make_zip(make_files(tmp_path / "data", "1.png", "2.png", "3.png"), tmp_path / "a.zip")
    with pytest.raises(InputError, match="holds 3 files"):
        read_labelled(archive)


def test_a_file_past_the_size_limit_is_not_read(tmp_path):
    with open(tmp_path / "huge.jpg", "wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(UnreadableImageError, match="over the limit"):
        content_hash(tmp_path / "huge.jpg")
