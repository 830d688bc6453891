import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modstream.errors import InputError
from modstream.files import FileOptions
from modstream_trainer.data.reading import label_name, read_rows, read_texts

EXPECTED = [("今天天气不错，我们出去走走吧", ("0",)), ("你这个没有脑子的蠢货", ("1",))]
GOOD, BAD = (text for text, _ in EXPECTED)


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", encoding="utf-8", **options):
        (tmp_path / name).write_text(content, encoding)
        return [row[:2] for row in read_rows([tmp_path / name], FileOptions(), **options)]

    return read


@pytest.mark.parametrize(
    ("name", "encoding", "content"),
    [
        ("a.csv", "gbk", f"三月审核记录\n\n内容;标签\n{GOOD};0\n\n{BAD};1,00\n"),
        ("a.tsv", "utf-16", f"Label\tTEXT\r\n0.0\t{GOOD}\r\n 1 \t{BAD}\r\n"),
        ("a.jsonl", "utf-8", f'{{"text":"{GOOD}","label":0}}\n{{"text":"{BAD}","label":1.0}}'),
        ("a.csv", "utf-8", f"text,label,correction\n{GOOD},1,0\n{BAD},0,1\n"),
    ],
)
def test_files_as_people_save_them_read_alike(read, name, encoding, content):
    assert read(content, name, encoding) == EXPECTED


def test_a_workbook_reads_alike(tmp_path):
    book = openpyxl.Workbook()
    for row in (["评论", "标签"], [GOOD, 0], [BAD, 1.0]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert [row[:2] for row in read_rows([tmp_path / "a.xlsx"], FileOptions())] == EXPECTED


def test_a_folder_of_text_files_takes_labels_from_their_names(tmp_path):
    for name, text in {"0.txt": GOOD, "1.txt": f"\n{BAD}\n", ".DS_Store": "junk"}.items():
        (tmp_path / name).write_text(text, "utf-8")
    assert [row[:2] for row in read_rows([tmp_path], FileOptions())] == EXPECTED
    assert read_texts([tmp_path, tmp_path], FileOptions()) == [GOOD, BAD]


def test_rows_that_cannot_be_used_are_reported_by_line(read, caplog):
    assert read(f"text,label\n{GOOD},0\nno label,\n{BAD},1\ntoo,many,cells\n") == EXPECTED
    assert "line 3: has no label" in caplog.text
    assert "line 5: expected 2 fields" in caplog.text


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text,sentiment,emotion\na,b,c", {}, "could be in sentiment or emotion"),
        ("text,approved\na,1", {}, "any of text, approved; choose with --label-column"),
        ("text,label\na,1", {"columns": ["kind"]}, "no column 'kind', only text, label"),
        ("text,label\na,", {}, "no usable rows: line 2: has no label"),
        ("text,label\n", {}, "is empty"),
    ],
)
def test_unclear_labels_get_a_message(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_several_labels_come_from_a_list_or_from_columns(read):
    expected = [("a", ("insult", "threat")), ("b", ())]
    assert read("text,labels\na,insult; threat\nb,", lists=True) == expected
    assert read("text,insult,threat\na,1,TRUE\nb,0,", columns=["insult", "threat"]) == expected
    lines = '{"text":"a","labels":["insult","threat"]}\n{"text":"b","labels":[]}'
    assert read(lines, "a.jsonl") == expected


@pytest.mark.parametrize(
    ("column", "label"), [("correction", "threat"), ("label", "Normal"), ("label", "0")]
)
def test_a_row_that_nobody_labelled_is_not_an_empty_list(read, caplog, column, label):
    assert read(f"text,{column}\na,{label}\nb,", lists=True) == [("a", (label,))]
    assert "line 3: has no label" in caplog.text


@settings(derandomize=True)
@given(st.integers(-1000, 1000), st.sampled_from(["{}", "{}.0", " {}.00 ", "{},0"]), st.text())
def test_a_label_has_one_name_however_it_is_written(number, spelling, word):
    assert label_name(spelling.format(number)) == label_name(float(number)) == str(number)
    assert label_name(label_name(word)) == label_name(word)


@pytest.mark.parametrize(("cells", "problem"), [("-1,-1", "a is neither 1"), (",", "has no label")])
def test_a_row_that_nobody_ticked_or_cleared_is_left_out(read, caplog, cells, problem):
    assert read(f"text,a,b\nx,1,0\ny,{cells}", columns=["a", "b"]) == [("x", ("a",))]
    assert f"line 3: {problem}" in caplog.text


@pytest.mark.parametrize("no", ["", "-"])
def test_where_only_ticks_are_written_a_row_without_one_is_harmless(read, no):
    content = f"text,a,b\nx,1,{no}\ny,{no},{no}"
    assert read(content, columns=["a", "b"]) == [("x", ("a",)), ("y", ())]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("doccano.csv", "id,text,label,Comments\n1,a,辱骂#广告,\n2,b,C#,"),
        ("label-studio.csv", 'label,text\n"{""choices"": [""辱骂"", ""广告""]}",a\nC#,b'),
        (
            "studio.json",
            '[{"text":"a","label":{"choices":["辱骂","广告"]}},{"text":"b","label":"C#"}]',
        ),
        ("train.txt", "__label__辱骂 __label__广告 a\nb\t__label__C#"),
    ],
)
@pytest.mark.parametrize("lists", [False, True])
def test_labelling_tools_exports_are_read(read, name, content, lists):
    assert read(content, name, lists=lists) == [("a", ("辱骂", "广告")), ("b", ("C#",))]


@pytest.mark.parametrize(("name", "separator"), [("all.txt", "\t"), ("dev.txt", " ")])
def test_a_table_without_a_header_is_not_one_class(read, name, separator):
    with pytest.raises(InputError, match="--text-column 1 --label-column 2"):
        read(f"{GOOD}{separator}0\n{BAD}{separator}1\n", name)


def test_a_cell_escaped_for_spreadsheets_gives_its_text(read):
    assert read("text,label\n'@你 蠢货,1\n'好',0") == [("@你 蠢货", ("1",)), ("'好'", ("0",))]
