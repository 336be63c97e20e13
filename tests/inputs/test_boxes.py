"""Boxes from each format are the same images."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fewfit.errors import InputError
from fewfit.images import decode as decoding
from fewfit.images.boxes import Box
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import as_source, content_hash, source_name
from fewfit.inputs.finding import find_images

# In photos of 200 x 100: the photo, the label, and x, y, width, height.
BOXES = [("p", "cat", 20, 10, 60, 40), ("p", "no", 100, 50, 100, 50), ("q", "cat", 0, 0, 50, 100)]
EXPECTED = [f"{photo}.png#xywh={x},{y},{w},{h}={label}" for photo, label, x, y, w, h in BOXES]
SMALL = Preprocessing(size=16)


def lines(form, boxes=BOXES):
    return "\n".join(form(*box) for box in boxes)


def each_photo(name, form, around="{}"):
    return {
        name.format(p): around.format(lines(form, [b for b in BOXES if b[0] == p])) for p in "pq"
    }


def voc(name, scale=1):
    def form(_, label, x, y, w, h):
        corners = zip(("xmin", "ymin", "xmax", "ymax"), (x, y, x + w, y + h), strict=True)
        box = "".join(f"<{key}>{value * scale}</{key}>" for key, value in corners)
        return f"<object><name>{label}</name><bndbox>{box}</bndbox></object>"

    size = f"<size><width>{200 * scale}</width><height>{100 * scale}</height></size>"
    return each_photo(
        name, form, f"<annotation><filename>old.jpg</filename>{size}{{}}</annotation>"
    )


def yolo(_, label, x, y, w, h):
    return f"{int(label == 'no')} {(x + w / 2) / 200} {(y + h / 2) / 100} {w / 200} {h / 100}"


def polygon(_, label, x, y, w, h):
    points = (x / 200, y / 100, (x + w) / 200, y / 100, x / 200, (y + h) / 100)
    return " ".join(map(str, [int(label == "no"), *points]))


def region(_, label, x, y, w, h):
    size = {"original_width": 200, "original_height": 100}
    return size, {"x": x / 2, "y": y, "width": w / 2, "height": h, "rectanglelabels": [label]}


def tasks(form):
    return json.dumps(
        [form(f"/data/upload/1/{p}.png", [region(*b) for b in BOXES if b[0] == p]) for p in "pq"]
    )


COCO = {
    "images": [{"id": p, "file_name": f"{p}.png", "width": 200, "height": 100} for p in "pq"],
    "categories": [{"id": 0, "name": "unused"}, {"id": 3, "name": "cat"}, {"id": 2, "name": "no"}],
    "annotations": [
        {"image_id": p, "category_id": len(label), "bbox": box} for p, label, *box in BOXES[::-1]
    ],
}
CVAT = each_photo(
    "{}",
    lambda _, label, x, y, w, h: (
        f'<box label="{label}" xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}"/>'
    ),
)
FORMATS = {
    "corners": {
        "t.csv": "filename,width,height,class,xmin,xmax,ymin,ymax\n"
        + lines(lambda p, label, x, y, w, h: f"{p}.png,200,100,{label},{x},{x + w},{y},{y + h}")
    },
    "sizes": {
        "t.csv": "image_name,cell_type,bbox_x,bbox_y,bbox_width,bbox_height,width,height\n"
        + lines(lambda p, *rest: ",".join([f"{p}.png", *map(str, rest), "200,100"]))
    },
    "fractions": {
        "t.csv": "file;label;x_center;y_center;w;h\n"
        + lines(lambda *b: f"{b[0]}.png;{b[1]};" + yolo(*b)[2:].replace(" ", ";").replace(".", ","))
    },
    "COCO": {"annotations/instances.json": json.dumps(COCO)},
    "VOC": voc("Annotations/{}.xml"),
    "VOC of larger photos": voc("images/{}.xml", 3),
    "YOLO": {"data.yaml": "train: images\nnames: [cat, no]", **each_photo("labels/{}.txt", yolo)},
    "YOLO beside": {"images/classes.txt": "cat\nno\n", **each_photo("images/{}.txt", polygon)},
    "CVAT": {
        "annotations.xml": "<annotations>"
        + "".join(f'<image name="{p}.png" width="200" height="100">{CVAT[p]}</image>' for p in "pq")
        + "</annotations>"
    },
    "Label Studio": {
        "t.json": tasks(
            lambda image, regions: {
                "data": {"image": image},
                "annotations": [{"result": [{**size, "value": value} for size, value in regions]}],
            }
        )
    },
    "JSON-MIN": {
        "t.json": tasks(lambda image, rs: {"image": image, "label": [a | b for a, b in rs]})
    },
}


@pytest.fixture
def photos(here, photo):
    Path("images").mkdir()
    for seed, name in enumerate("pq"):
        photo(seed, (200, 100)).save(f"images/{name}.png")


@pytest.mark.parametrize("kind", FORMATS)
def test_boxes_are_images_and_a_photos_boxes_are_a_group(
    kind, photos, here, read, make_zip, tmp_path
):
    here("", FORMATS[kind])
    files = [name for name in FORMATS[kind] if not name.endswith(("p.xml", "q.xml", ".txt"))]
    archive = make_zip(tmp_path, tmp_path.with_suffix(".zip"), "wrapper/")
    for data in (".", archive, *files):
        found = read(data)
        assert sorted(each.rpartition("/")[2] for each in found.train.split()) == sorted(EXPECTED)
        assert found.groups[0] == found.groups[1] != found.groups[2]
        assert not found.left
        assert set(find_images(data)) == set(found.data.train.sources)


def test_the_splits_of_voc_and_yolo_are_kept(photos, here, read):
    here(
        "",
        voc("Annotations/{}.xml")
        | {"ImageSets/Main/trainval.txt": "p\nq", "ImageSets/Main/val.txt": "q"},
    )
    assert (read(".").labels, read(".").val) == (("cat", "no"), f"images/{EXPECTED[2]}")
    config = "train: ../train/images\nval: ../valid/images\nnames:\n  0: cat\n  1: 007"
    texts = {f"y/{split}/labels/1.txt": "1 .5 .5 .5 .5" for split in ("train", "valid")}
    here("y/train/images/1.png y/valid/images/1.png", texts | {"y/data.yaml": config})
    assert read("y").val == "y/valid/images/1.png#xywh=2,2,4,4=007"
    assert read("y/train").labels == ("007",)


def test_boxes_that_cannot_be_used_are_listed(photos, here, read):
    rows = "p.png,a,-5,0,900,50\np.png,a,9,9,9,9\np.png,a,x,0,5,5\ngone.png,a,0,0,5,5"
    here("", {"t.csv": f"file,label,x1,y1,x2,y2\n{rows}"})
    found, skipped = read("."), []
    assert found.train == "images/p.png#xywh=0,0,200,50=a"
    assert [each.reason[:16] for each in found.data.skipped] == [
        "the box is empty",
        "the box is not f",
        "no such file (li",
        "has no box",
    ]
    assert len(list(find_images(".", skipped=skipped))) == 1 and len(skipped) == 4
    here("", {"t.csv": 'file,label,bbox\np.png,a,"[1, 2, 30, 40]"'})
    with pytest.raises(InputError, match="corners or sizes"):
        read("t.csv")
    here("", {"t.csv": "file,label,xmin,ymin,xmax\np.png,a,1,2,30"})
    with pytest.raises(InputError, match="lack the column ymax"):
        read("t.csv")


def test_a_stale_file_name_in_voc_leads_to_no_other_photo(photos, here, read):
    texts = voc("Annotations/{}.xml")
    here("", texts | {"Annotations/r.xml": texts["Annotations/q.xml"].replace("old.jpg", "p.png")})
    assert len(read(".").labels) == 3 and "no such file" in read(".").left["Annotations/r"]


def test_a_position_beside_the_photos_own_size_cuts_nothing_off(photos, here, read):
    here("", {"t.csv": "file,label,x,y,width,height\np.png,a,50,7,200,100"})
    assert read("t.csv").train == "images/p.png#xywh=0,0,200,100=a"


def test_a_turned_box_is_held_by_an_upright_one(photos, here, read):
    box = '<box label="a" xtl="60" ytl="40" xbr="140" ybr="60" rotation="90"/>'
    size, value = region("p", "a", 100, 10, 60, 20)
    texts = {
        "c.xml": f'<annotations><image name="p.png">{box}</image></annotations>',
        "s.json": json.dumps([{"image": "p.png", "label": [size | value | {"rotation": 90}]}]),
    }
    here("", texts)
    assert read("c.xml").train.endswith("#xywh=90,10,20,80=a")
    assert read("s.json").train.endswith("#xywh=80,10,20,60=a")


def test_a_box_is_cut_from_the_upright_photo_at_full_resolution(here, photo):
    upright, exif = photo(size=(2400, 1600), cells=300), Image.Exif()
    exif[274] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save("p.png", exif=exif, compress_level=0)
    box, cut = Box(Path("p.png"), 2000, 100, 40, 30), upright.crop((2000, 100, 2040, 130))
    assert np.array_equal(decoding.decode(box, SMALL), decoding.decode(cut, SMALL))


def test_a_box_has_its_own_name_and_hash_and_travels(photos):
    box, other = Box(Path("images/p.png"), 1, 2, 30, 40), Box(Path("images/p.png"), 1, 2, 30, 41)
    assert as_source(source_name(box)) == box == pickle.loads(pickle.dumps(box))
    before = content_hash(box)
    assert len({before, content_hash(other), content_hash(box.photo)}) == 3
    Path("images/q.png").replace("images/p.png")
    assert content_hash(box) != before


def test_a_photo_is_decoded_once_for_all_its_boxes(photos, here, read, monkeypatch):
    rows = (f"{'pq'[n % 2]}.png,a,{n},0,{n + 9},9" for n in range(20))
    here("", {"t.csv": "\n".join(["file,label,xmin,ymin,xmax,ymax", *rows])})
    sources, opened, open_binary = read("t.csv").data.train.sources, [], decoding.open_binary
    monkeypatch.setattr(decoding, "open_binary", lambda f: opened.append(f) or open_binary(f))
    assert len([decoding.decode(source, SMALL) for source in sources]) == 20
    assert len(opened) == 2
