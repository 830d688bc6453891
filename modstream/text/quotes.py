"""Tells a writer's own words from the names and quotations around them."""

import regex

_OTHERS_WORDS = regex.compile(
    r"""
      \A\s*+回[复覆][ ]?@?[^:：\n]{1,40}[:：]          # a reply prefix
    | //\s*@[^:：\s]{1,40}[:：].*                   # the posts that a repost carries along
    | (?<![a-z0-9._-])@[\w-]{1,20}(?=[\s:：]|$)     # a mention
    | \[quote\b(?:.*?\[/quote\]|(?<unclosed>.*))
    | <blockquote\b(?:.*?</blockquote>|(?<unclosed>.*))
    | ^>[ ][^\n]*                                   # Markdown
    """,
    regex.VERBOSE | regex.DOTALL | regex.MULTILINE | regex.IGNORECASE,
)


def own_words(text: str) -> str:
    """`text` without reply prefixes, mentions and quoted blocks."""
    return _OTHERS_WORDS.sub(lambda found: found["unclosed"] or " ", text)
