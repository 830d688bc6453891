import logging

import pytest

from modstream.policy import PolicyError, load_policy

TERMS = ["代开发票", "刷单返利"]


@pytest.fixture
def load(tmp_path):
    def terms(content, options="", encoding="utf-8"):
        (tmp_path / "terms.txt").write_bytes(content.encode(encoding))
        path = tmp_path / "policy.toml"
        path.write_text(f'[[lists]]\nkind = "deny"\nfile = "terms.txt"\n{options}')
        return [term for words in load_policy(path).lists for term in words.terms]

    return terms


@pytest.mark.parametrize(
    "content",
    [
        "代开发票,\n刷单返利",
        "sep=;\n代开发票;\n刷单返利;",
        "代开发票，\r刷单返利；\r",
        "代开发票\t\t\n\t\t\n刷单返利\t\t\n",
        '"代开发票",\n"刷单返利"\n',
        "# 广告, 诈骗\n\n代开发票\n\u200b\n刷单返利\n代开发票\n",
    ],
)
def test_what_programs_leave_around_a_term_is_dropped(load, content):
    assert load(content) == TERMS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("代开发票 广告,财税\n刷单返利 广告,诈骗", "line 1 holds more than a term"),
        ("# 词\n代开发票 广告\n刷单返利 诈骗", "line 2 holds more than a term"),
        ("idiot,3\nmoron,2", "line 1 holds more than a term"),
        ("idiot 3\nmoron 2", "line 1 holds more than a term"),
        ("1. 代开发票\n2. 刷单返利", "line 1 holds more than a term"),
        ("*代开发票*\n*刷单返利*", "line 1 holds more than a term"),
        ('["代开发票", "刷单返利"]', "line 1 holds more than a term"),
        ('[\n"代开发票",\n"刷单返利",\n"低价代充"\n]', "line 1 is only punctuation"),
        ("代开发票|刷单返利", "line 1 holds several terms"),
        ("甲\n乙\n丙\n代开发票\t广告", "line 4 holds several terms"),
        ("甲\n乙\n丙\n代开,刷单,代充,日结", "line 4 holds several terms"),
        ("甲\n乙\n丙\n加[微薇]信", "line 4 looks like a regular expression"),
        ("甲\n乙\n丙\n1\\d{10}", "line 4 looks like a regular expression"),
        ("甲\n<br>", "line 2 is only markup"),
        ("甲\n" + "哈" * 16_000, "line 2 is longer than 256"),
    ],
)
def test_a_layout_whose_terms_would_never_match_is_refused_by_line(load, content, message):
    with pytest.raises(PolicyError, match=f"terms.txt: {message}"):
        load(content)


def test_phrases_and_terms_with_symbols_are_terms(load):
    terms = ["buy now", "c++", "bad.example", "a$$", "你🐴", "别走，加我", "[doge]", "f**k"]
    assert load("\n".join(terms)) == terms


def test_literal_takes_each_line_as_written(load):
    assert load("a|b\n代开.*发票,", "literal = true") == ["a|b", "代开.*发票,"]


def test_a_one_term_gbk_list_is_not_read_as_other_characters(load):
    assert load("代开发票", encoding="gbk") == ["代开发票"]
    with pytest.raises(PolicyError, match="name the encoding"):  # also valid as UTF-8
        load("原味", encoding="gbk")
    assert load("原味", 'encoding = "gbk"', "gbk") == ["原味"]


def test_the_count_and_any_doubt_are_logged(load, caplog):
    with caplog.at_level(logging.INFO):
        load("关键词\n代开发票\n刷单返利\n别走，加我", 'name = "adverts"')
        load("")
    for said in ("adverts: 4 terms", "line 4", "before a title", "terms.txt has no terms"):
        assert said in caplog.text
