import csv
import gzip
import io
import json
import re
import zipfile

import pyarrow as arrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from modstream.errors import InputError
from modstream.failure import Failure
from modstream.fields import Fields
from modstream.files import FileOptions, read_records
from modstream.files.decoding import MAX_LINE_CHARACTERS
from modstream.files.formulas import escape_formula, unescape_formula

TEXTS = ["今天天氣很好，我們去公園走走", "這件衣服的質量太差了"]
CLEAN = f"id,text,label\na,{TEXTS[0]},0\nb,{TEXTS[1]},1\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def records(content, name="input.csv", **options):
        path = folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_records(path, FileOptions(**options)))

    return records


def outcomes(records):
    """A text for each good record, and a line number for each bad one."""
    return [record.line if isinstance(record, Failure) else record.text for record in records]


def workbook(**sheets):
    book, saved = Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


SAVED_FORMS = {
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "gbk", "big5")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", ", "),
    "header case": CLEAN.replace("id,text,label", "ID , TEXT ,Label"),
    "chinese header": CLEAN.replace("id,text", "編號,評論內容"),
    "title": "Export, May\n\n" + CLEAN,
    "title that is a column name": "Comments\n" + CLEAN,
    "group row": "post,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\nb", "\n\n  \n,,\nb") + "\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("\nb", "\nid,text,label\nb"),
    "xlsx": workbook(
        notes=[["Exported in May"]],
        data=[["Title"], [], ["id", "text", "label"], ["a", TEXTS[0], 0], [], ["b", TEXTS[1], 1.0]],
    ),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_table_as_people_save_it_reads_like_a_clean_one(read, form):
    records = [(r.id, r.text, r.get("LABEL")) for r in read(SAVED_FORMS[form])]
    assert records == [("a", TEXTS[0], "0"), ("b", TEXTS[1], "1")]


@pytest.mark.parametrize("name", ["TEXT", "comment_text", "review", "Utterance", "tweet", "内容"])
def test_usual_names_for_the_text_column_are_known(read, name):
    [record] = read(f",{name},Surface\n7,你好,nickname\n")
    assert (record.id, record.text, record.surface) == (1, "你好", "nickname")


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        ('1,"open,0\n2,fine,0\n3,"two\nlines",1\n', "a.csv", [2, "fine", "two\nlines"]),
        ('1,fine,0\n2,"cut off', "a.csv", ["fine", 3]),
        ("1,no, quotes,0\n2,fine,0\n", "a.csv", [2, "fine"]),
        ("1,broken\nline,0\n2,fine,0\n", "a.csv", [2, 3, "fine"]),
        ('1\t"open\t0\n2\tfine\t0\n3\tshut"\t0\n', "a.tsv", ['"open', "fine", 'shut"']),
        ('1\t"Hi" he said\t0\n2\t"two\nlines"\t0\n', "a.tsv", ['"Hi" he said', "two\nlines"]),
    ],
)
def test_a_damaged_row_is_reported_and_swallows_no_other(read, content, name, expected):
    header = "id,text,label\n" if name == "a.csv" else "id\ttext\tlabel\n"
    assert outcomes(read(header + content, name)) == expected


def test_one_column_keeps_its_commas(read):
    content = '评论\n点赞，评论，转发\na, b\n"c, d"\n""\n'
    assert outcomes(read(content)) == ["点赞，评论，转发", "a, b", "c, d", ""]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,b\n1,2\n", {}, "no text column among 'a', 'b'.*--text-column"),
        ("id,kind,words\n1,comment,hi\n", {}, "no text column"),
        ("content,comment\na,b\n", {}, "content or comment; choose"),
        ("text,Text\na,b\n", {}, "rename one"),
        ("微博正文,评论\n蠢货,12\n你好,1.2万\n", {}, "评论 holds numbers.*--text-column"),
        (CLEAN, {"text_column": "body"}, "no column 'body'"),
        (CLEAN, {"text_column": "9"}, "no column '9'"),
        (CLEAN, {"id_column": "key"}, "no column 'key'"),
        (CLEAN, {"encoding": "klingon"}, "unknown encoding"),
        (CLEAN, {"encoding": "utf-16"}, "cannot be read as utf-16"),
        ('[{"text": "a"},', {"format": "json"}, "not JSON"),
        ("标题,desc\na,b\n", {}, "no text column"),
        (CLEAN, {"text_column": ["text", "title"]}, "no column 'title'"),
        (CLEAN, {"keep": ["user"]}, "no column 'user'"),
        (CLEAN, {"format": "text", "keep": ["id"]}, "plain text has no columns"),
        (b"PAR1\x15 and no more", {}, "not a readable Parquet"),
        (r"{\rtf1\ansi \'b4\'c0}", {}, "rich text"),
        (gzip.compress(b"text", mtime=0), {}, "compressed"),
        (workbook(a=[["text"]])[:500], {}, "not a readable xlsx"),
        (workbook(a=[["text"], ["x"]], b=[["text"], ["y"]]), {}, "--sheet: 'a', 'b'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_for_sure_names_the_cause(read, content, options, message):
    with pytest.raises(InputError, match=f"input.csv: .*{message}"):
        read(content, **options)


def test_options_settle_what_a_file_leaves_open(read):
    [record] = read("key,content,comment\nk,a,b\n", text_column="Comment", id_column="key")
    assert (record.id, record.text) == ("k", "b")
    assert outcomes(read("0\tfirst\n1\tsecond\n", text_column="2")) == ["first", "second"]
    assert outcomes(read("café\n".encode("cp1252"), "a.txt", encoding="cp1252")) == ["café"]
    assert outcomes(read(workbook(a=[["text"], ["x"]], b=[["text"], ["y"]]), sheet="B")) == ["y"]


@pytest.mark.parametrize(
    ("content", "column", "expected"),
    [
        ("1;你好,世界\n2;再见\n", "2", ["你好,世界", "再见"]),
        ("你好,蠢货\n再见\n", "1", ["你好,蠢货", "再见"]),
        ('1,"a\tb\nc\nd\ne"\n2,f\n', "2", ["a\tb\nc\nd\ne", "f"]),
    ],
)
def test_without_a_header_punctuation_is_no_separator(read, content, column, expected):
    assert outcomes(read(content, text_column=column)) == expected


def test_without_a_header_a_number_in_a_cell_is_no_column_name(read):
    assert outcomes(read("1,2\n2,你好\n", text_column="2")) == ["2", "你好"]
    assert outcomes(read(workbook(a=[["x", "#NAME?"], ["y", "好"]]), text_column="2")) == [1, "好"]
    with pytest.raises(InputError, match="--sheet: 'a', 'b'"):
        read(workbook(a=[["x", "蠢货"]], b=[[2, "你好"]]), text_column="2")


def test_a_comment_that_looks_like_a_header_or_a_count_is_a_text(read):
    assert outcomes(read("评论\n好\n点赞,评论,转发\n蠢货\n")) == ["好", "点赞,评论,转发", "蠢货"]
    assert outcomes(read("id,评论\n1,666\n2,蠢货\n")) == ["666", "蠢货"]
    assert outcomes(read("id,评论\n1,666\n", text_column="评论")) == ["666"]


@pytest.mark.parametrize("name", ["a.json", "piped"])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_element_of_a_json_array_is_a_record(read, name, indent, encoding):
    elements = [{"id": "a", "content": "蠢货"}, 7, {"content": "你好"}]
    records = read(json.dumps(elements, indent=indent).encode(encoding), name)
    assert outcomes(records) == ["蠢货", 2, "你好"]
    assert [record.id for record in records] == ["a", 2, 3]


def test_a_json_array_may_be_longer_than_a_line_and_hold_bare_texts(read, monkeypatch):
    texts = ["x" * 100_000] * 50
    assert outcomes(read(json.dumps(texts), "a.json")) == texts
    monkeypatch.setattr("modstream.files.documents.MAX_DOCUMENT_CHARACTERS", 10)
    with pytest.raises(InputError, match="over 10 characters; use JSON Lines"):
        read('["a long enough text"]', "a.json")


def test_parquet_is_read_with_its_nested_fields(read):
    saved = io.BytesIO()
    columns = {"Content": ["蠢货", None], "user": [{"id": 7}, None]}
    times = arrow.array([1, 2], arrow.timestamp("ns"))
    pyarrow.parquet.write_table(arrow.table(columns | {"sent": times}), saved)
    good, bad = read(saved.getvalue(), "piped", keep=["user.id"])
    assert (good.id, good.text, good.kept) == (1, "蠢货", {"user.id": 7})
    assert bad.error == "line 2: Content is missing or null"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'<row r="2"', b'<row r="2000000000"', "row past 1,048,576"),
        (b"<sheetData>", b" " * 17_000_000 + b"<sheetData>", "unpacks to over 16 MB"),
    ],
    ids=["far row", "swollen"],
)
def test_a_workbook_past_a_limit_is_refused(read, old, new, message):
    source, altered = zipfile.ZipFile(io.BytesIO(workbook(a=[["text"], ["x"]]))), io.BytesIO()
    with zipfile.ZipFile(altered, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    with pytest.raises(InputError, match=message):
        read(altered.getvalue())


def test_a_workbook_loses_no_text_that_looks_like_a_formula(read):
    content = workbook(data=[["text"], ["ok"], ["=你好"], [666], ["#NAME?"], ["=a"]])
    assert outcomes(read(content)) == ["ok", "=你好", "666", 5, "=a"]


def test_an_emoji_that_a_workbook_escapes_in_halves_is_one_character(read):
    content = workbook(data=[["text"], ["你_xD83D__xDC34_"], ["好_xD83D_"]])
    assert outcomes(read(content)) == ["你🐴", "好\ud83d"]


def test_a_workbook_with_a_damaged_directory_is_refused(read):
    content = workbook(data=[["text"], ["你好"]])
    entry = content.rindex(b"PK\x01\x02", 0, content.rindex(b"sheet2.xml"))
    for field in (6, 8, 10):  # the zip version, the flag for encryption, the compression method
        damaged = content[: entry + field] + b"\x7f" + content[entry + field + 1 :]
        with pytest.raises(InputError, match="not a readable xlsx"):
            read(damaged)


def test_every_line_of_a_text_file_is_a_record(read):
    content = "点赞,评论,转发\n\n a\u2028b\x0c\0 \r\nlast"
    assert outcomes(read(content, "a.txt")) == ["点赞,评论,转发", "", " a\u2028b\x0c\0 ", "last"]


def test_a_damaged_or_endless_line_fails_alone(read):
    content = f"{TEXTS[0]}\n".encode() + b"\xff\xfe\n" + b"x" * MAX_LINE_CHARACTERS * 2 + b"\nend"
    assert outcomes(read(content, "a.txt")) == [TEXTS[0], 2, 3, "end"]


def test_a_flag_or_a_suffix_decides_the_format(read, caplog):
    tabs = "text\n你好,蠢货\n"
    assert outcomes(read(tabs, "a.tsv")) == outcomes(read(tabs, format="tsv")) == ["你好,蠢货"]
    assert outcomes(read("你好,蠢货\n", format="tsv", text_column="1")) == ["你好,蠢货"]
    for name in ("a.txt", "piped"):
        assert outcomes(read("评论,蠢货\n你好,蠢货\n", name)) == ["评论,蠢货", "你好,蠢货"]
    assert "give --format csv" in caplog.text
    assert outcomes(read(CLEAN, "piped", format="csv")) == TEXTS


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ('<?xml version="1.0"?><i><d>蠢货</d></i>', "piped", "XML"),
        ("<i><d>蠢货</d></i>", "a.xml", "XML"),
        ('{"text": "\\u8822"}', "a.txt", "--format json"),
    ],
)
def test_other_formats_do_not_pass_for_plain_text(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)
    assert outcomes(read(content, name, format="text")) == [content]


def test_a_title_is_read_beside_the_text_unless_the_texts_are_named(read, caplog):
    content = "id,标题,正文,备注\n1,蠢货,你好,x\n"
    assert outcomes(read(content)) == [{"标题": "蠢货", "正文": "你好"}]
    assert not caplog.text
    assert outcomes(read(content, text_column=["正文", "備註"])) == [{"正文": "你好", "备注": "x"}]
    assert "the title is left out" in caplog.text


def test_a_json_title_counts_alone_but_hides_no_unknown_body(read):
    lines = [{"title": "a", "desc": "蠢货"}, {"title": "b"}, {"Title": "c", "body": "d"}]
    lines += [{"title": "e", "likes": 3}, {"body": "f"}]
    records = read("\n".join(map(json.dumps, lines)), "a.jsonl")
    assert outcomes(records) == [1, "b", {"Title": "c", "body": "d"}, {"title": "e"}, "f"]


def test_paths_and_kept_fields_read_as_in_kafka(read):
    post = {"key": 5, "site": 2, "blocks": [{"text": "a"}, {}, {"text": "b"}], "user": {"id": 7}}
    texts, keep = ["post_title", "blocks.*.text"], ["user.id"]
    options = {"text_column": texts, "keep": keep, "id_column": "key", "surface_column": "site"}
    [record] = read(json.dumps(post), "a.jsonl", **options)
    item = Fields(texts, "key", "site", keep).read(post)
    assert record.text == item.text == {"blocks.0.text": "a", "blocks.2.text": "b"}
    assert (record.id, record.surface, record.kept) == (item.id, item.surface, item.kept)


def test_repeated_ids_are_pointed_out_once(read, caplog):
    assert len(read("编号,评论内容\n0,a\n0,b\n0,c\n")) == 3
    assert caplog.text.count("the id column repeats (lines 2 and 3)") == len(caplog.records) == 1


@settings(derandomize=True)
@given(st.text("'=+@ a"))
def test_an_escaped_formula_cannot_run_and_is_read_back(text):
    assert not escape_formula(text).lstrip().startswith(("=", "+", "@"))
    assert unescape_formula(escape_formula(text)) == text


def test_each_bad_json_line_keeps_its_place_and_id(read):
    lines = ['{"Text": "a\\udc00"}', "{broken", "", '{"id": "x"}', '{"text": 5}', "[" * 9999, "7"]
    records = read("\n".join([*lines, '{"id": 0, "text": "z", "TEXT": "decoy"}']), "a.jsonl")
    assert outcomes(records) == ["a\udc00", 2, 4, 5, 6, 7, "z"]
    assert [record.id for record in records] == [1, 2, "x", 4, 5, 6, 0]


def test_json_paths_reach_nested_fields(read):
    content = '{"data": {"body": "hi", "tags": ["a"]}, "meta": {"key": 9}}'
    [record] = read(content, "a.jsonl", text_column="data.body", id_column="meta.key")
    assert (record.id, record.text, record.get("data.tags")) == (9, "hi", ["a"])


def test_a_long_name_is_not_repeated_for_every_field_below_it(read):
    content = json.dumps({"text": "hi", "k" * 10_000: dict.fromkeys(range(1_000))})
    [record] = read(content, "a.jsonl")
    assert record.text == "hi"
    assert max(map(len, record.fields())) < 200


AWKWARD = st.text(st.sampled_from([*'",;\t|\n\r \\\0\u2028好😀a']) | st.characters(codec="utf-8"))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(AWKWARD, min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_whatever_the_standard_library_writes_is_read_back(read, texts, separator):
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    assert outcomes(read(table.getvalue(), encoding="utf-8")) == texts
    lines = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
    assert outcomes(read(lines, "a.jsonl", encoding="utf-8")) == texts


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.text('"a, ', max_size=6), max_size=6))
def test_no_line_of_a_badly_quoted_table_vanishes(read, cells):
    rows = [f"<{number}>,{cell}" for number, cell in enumerate(cells)]
    records = read("\n".join(["id,text", *rows]), encoding="utf-8")
    covered = []
    for record in records:
        if isinstance(record, Failure):
            run_on = re.search(r"run on to line (\d+)", record.error)
            last = int(run_on[1]) if run_on else record.line
        else:
            last = record.line + record.text.count("\n")
        covered += range(record.line, last + 1)
    assert covered == list(range(2, len(rows) + 2))
