import json
import random

import pyarrow as pa
import pytest

from mser_ocr.catalogue.cells import CellSplitter
from mser_ocr.catalogue.references import resolve_reference, resolve_references
from mser_ocr.errors import InputError
from mser_ocr.settings import HttpSettings
from mser_ocr.storage.stores import Stores
from tests.image_host import serve_images
from tests.support import write_file

A, B = "https://a.example/1.jpg", "https://a.example/2.jpg"
RESIZED = f"{A}?x-oss-process=image/resize,w_80|imageslim;v=1"


def split_cell(cell, is_description=False):
    splitter = CellSplitter(lambda *_: False, lambda _: None)
    _, references = splitter.split_column(pa.array([cell]), is_description)
    return resolve_references(references, "/in")[0].to_pylist()


@pytest.mark.parametrize(
    "cell",
    [
        *(f"{A}{separator}{B}" for separator in (";", "|", ",", "\n", "\r\n", " ", "； ", "\x02")),
        f" ;{A};;{B}; ",
        "//a.example/1.jpg,//a.example/2.jpg",
        [A, None, "", B],
        [{"id": "7", "url": A}, {"id": "8", "url": B}],
        json.dumps([A, B]).replace("/", "\\/"),
        json.dumps({"main": A, "alt": "茶", "more": [{"imgUrl": B}]}),
        *(str([A, B]), f"['{A}'\n '{B}']", f"[{A}, {B}]", f"{{{A},{B}}}"),
        f'<p>a,b;c<IMG SRC="{A}"></p><img alt=">" src=//a.example/2.jpg>',
        f'<img src="//a.example/s.gif" data-ks-lazyload="{A}"><img data-src="{B}">',
        f'<img src="data:image/gif;base64,AA" data-original="{A}"><img data-lazy-src="{B}">',
        f'<img src="{A}" data-lazyload="{B}">',
        f'<img srcset="//a.example/0.jpg 1x, {A} 2x"><style>p{{background-image:url({B})}}</style>',
        f"&lt;img src=&quot;{A}&quot;&gt;&lt;img src=&quot;{B}&quot;&gt;",
        f'{A};<img src="{B}">',
        json.dumps([f"<img src='{A}'>", B]),
    ],
)
def test_every_form_of_a_cell_gives_the_same_images(cell):
    assert split_cell(cell) == [A, B]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("a|b", ["/in/a", "/in/b"]),
        ("a.jpg, b.JPG;/c/d.png", ["/in/a.jpg", "/in/b.JPG", "/c/d.png"]),
        ("红,大 1.jpg", ["/in/红,大 1.jpg"]),
        ("红,大.jpg,蓝,小.jpg|c.jpg", ["/in/红,大.jpg", "/in/蓝,小.jpg", "/in/c.jpg"]),
        ("[新品] a&b.jpg", ["/in/[新品] a&b.jpg"]),
        ('["a;1.jpg", "b.jpg"]', ["/in/a;1.jpg", "/in/b.jpg"]),
        (f"{RESIZED},{B}", [RESIZED, B]),
        ("https://a.example/w_8,h_8/a b.jpg#top", ["https://a.example/w_8,h_8/a%20b.jpg"]),
        ("s3a://b/a,1.jpg;oss://b.oss-cn.aliyuncs.com/2.jpg", ["s3://b/a,1.jpg", "oss://b/2.jpg"]),
        (f'<img src="{A}?a=1&amp;b=2">', [f"{A}?a=1&b=2"]),
        *((cell, []) for cell in ("", "\\N", "[]", "<p>文字</p>", " ; ", None)),
    ],
)
def test_separators_inside_a_reference_are_kept(cell, expected):
    assert split_cell(cell) == expected


def test_random_lists_are_split_into_their_references():
    generator = random.Random(1)
    urls = [A, RESIZED, "https://a.example/w_8,h_8/3", "s3://b/4,5.png", "oss://b/6"]
    paths = ["/in/a.jpg", "/in/红,大.png", "/in/b c.gif"]
    cells = [generator.choices(generator.choice([urls, paths]), k=n % 5) for n in range(300)]
    texts = pa.array([generator.choice([";", "|", ",", ", ", "\n"]).join(cell) for cell in cells])
    indices, references = CellSplitter(lambda *_: False, print).split_column(texts, False)
    actual = sorted(zip(indices, references.to_pylist(), strict=True))
    assert actual == sorted((i, reference) for i, cell in enumerate(cells) for reference in cell)


@pytest.mark.parametrize("directory", ["/in", "s3://b/in"])
def test_arrow_and_python_resolve_references_alike(directory):
    generator = random.Random(2)
    starts = ["", "/", "//h/", "//h:81/", "http://h/", "HTTP://u@h/", "s3://b/", "oss://b.x/"]
    parts = [
        "a",
        "图",
        ".",
        "/",
        "..",
        " b",
        "?",
        "#",
        ":",
        ".jpg",
        "?Expires=1",
        "&Signature=s",
        "?sign=s",
    ]
    texts = [generator.choice(starts) + "".join(generator.choices(parts, k=3)) for _ in range(2000)]
    columns = [column.to_pylist() for column in resolve_references(pa.array(texts), directory)]
    assert list(zip(*columns, strict=True)) == [resolve_reference(t, directory) for t in texts]


@pytest.mark.parametrize(
    "source", ["/in/a.jpg", "a.jpg", "file:///a.jpg", "s3://b/a.jpg", "///a.jpg"]
)
def test_text_that_a_seller_wrote_names_no_file_or_bucket(source):
    html = f'<img src="{source}"><img data-src="{source}"><img src="{A}">'
    assert split_cell(html) == split_cell(json.dumps([html])) == [A]
    for description in (source, json.dumps([source]), "好茶，包邮"):
        assert split_cell(description, is_description=True) == []
    assert split_cell(f"见 {A}，或 https://a.example/shop", is_description=True) == [A]


def test_a_file_whose_name_looks_like_a_list_is_one_image(tmp_path, load_input):
    write_file(tmp_path / "a.jpg,b|c.jpg", b"image")
    write_file(tmp_path / "m.csv", 'uri,etag\n"a.jpg,b|c.jpg",e\n/d.jpg|/e.jpg,e\n')
    expected = [("/d.jpg", None), ("/e.jpg", None), (f"{tmp_path}/a.jpg,b|c.jpg", "e")]
    assert load_input(tmp_path / "m.csv", "uri, etag") == expected


def test_a_signed_url_has_a_stable_uri(tmp_path, load_input):
    signed = f"{A}?OSSAccessKeyId=k&Expires=1&Signature=s"
    write_file(tmp_path / "m.csv", f"images\n{signed};{B}\n")
    assert load_input(tmp_path / "m.csv", "uri, fetch_url") == [(A, signed), (B, None)]


def test_urls_need_a_host_list(tmp_path, load_input):
    with serve_images() as host:
        other_url = host.url.replace("127.0.0.1", "localhost")
        write_file(tmp_path / "m.txt", f"{host.url}/1?k=SECRET\n{other_url}/2\n{other_url}/3\n")
        with pytest.raises(InputError, match=r"--image-host.*localhost \(2\), 127.0.0.1 \(1\)$"):
            load_input(tmp_path / "m.txt", hosts=())
        assert not host.requests


def test_a_url_with_a_port_and_no_scheme_may_be_plain_http():
    with serve_images() as host:
        host.routes["/a.jpg"] = b"image"
        _, fetch_url = resolve_reference(host.url.removeprefix("http:") + "/a.jpg", "/in")
        stores = Stores(http=HttpSettings(image_hosts=("127.0.0.1",), attempts=1))
        assert stores.get_store(fetch_url).get(fetch_url).data == b"image"
