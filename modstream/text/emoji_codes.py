"""The names by which platforms write emoji, such as `[笑哭]` and `:smile:`."""

from functools import cache

# WeChat's, QQ's, Weibo's and Bilibili's own names, under the nearest standard picture.
_PLATFORM_NAMES = {
    "🙂": "微笑 可爱 愉快 乖巧 萌萌哒",
    "😁": "呲牙 龇牙 嘻嘻 憨笑 哈哈 大笑 太开心 嘿哈 笑脸",
    "😂": "笑哭 笑cry 破涕为笑 喜极而泣",
    "😏": "doge 旺柴 滑稽 奸笑 坏笑 阴险 斜眼笑 歪嘴 二哈 喵喵 机智 得意 妙啊",
    "🤭": "偷笑 笑而不语",
    "🤦": "捂脸 允悲 辣眼睛",
    "😭": "大哭 流泪 泪奔 悲伤 苦涩",
    "😢": "难过 委屈 可怜 快哭了 失望 撇嘴",
    "😅": "尴尬 流汗 擦汗 冷汗 黑线",
    "😑": "无语 白眼 翻白眼 嫌弃 抠鼻 挖鼻 摊手",
    "🤔": "思考 疑问 疑惑 费解",
    "😮": "惊讶 吃惊 惊喜 惊恐 发呆 傻眼",
    "😡": "发怒 生气 抓狂",
    "😍": "星星眼 喜欢 爱你 舔屏 憧憬",
    "😊": "害羞 羞羞 脸红 调皮 嘟嘟",
    "🍉": "吃瓜 吃瓜群众",
    "👍": "点赞 支持 good 给力 打call 鼓掌",
    "💪": "加油 奋斗",
    "🙏": "抱拳 合十 作揖 保佑 跪了",
    "🤗": "拥抱 抱抱",
    "❤": "爱心 给心心 比心",
    "🎉": "庆祝 撒花",
    "👌": "ok 好的",
    "👋": "再见 拜拜",
    "🐷": "猪头",
    "💩": "便便",
    "🔪": "菜刀",
}
_PLATFORM = {name: picture for picture, names in _PLATFORM_NAMES.items() for name in names.split()}


def emoji_for(code: str) -> str | None:
    """The picture that `[name]` or `:name:` stands for, if it is a known one."""
    name = code[1:-1].lower()
    if code.startswith("[") and code.endswith("]"):
        return _PLATFORM.get(name)
    return _standard().get(name) if code.startswith(":") and code.endswith(":") else None


@cache
def _standard() -> dict[str, str]:
    """Unicode's English names and the usual short codes."""
    import emoji  # loads a large table

    return {
        name.strip(":").lower(): picture
        for picture, facts in emoji.EMOJI_DATA.items()
        for name in (facts["en"], *facts.get("alias", ()))
    }
