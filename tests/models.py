"""Texts and Triton repositories for tests, all derived from the bundled model."""

import random
import shutil
from dataclasses import replace

from modstream.model.bundle import TRITON_MODEL, Bundle, bundled_model, model_repository

_PHRASES = (
    *("今天天气不错", "这家店的面很好吃", "快递三天才到", "你就是个蠢货"),
    *("电影结尾有点仓促", "楼主说得有道理", "周末一起去爬山吧", "这种人就该滚出去"),
    *("屏幕比上一代亮多了", "客服一直没人接", "别在这里丢人现眼", "我室友是东北人"),
    *("地铁又晚点了", "谢谢大家的建议", "价格再低一点就好了", "猫把杯子打翻了"),
)


def distinct_texts(count, seed=0, phrases=(2, 4)):
    rng = random.Random(seed)
    return [
        "，".join(rng.choices(_PHRASES, k=rng.randint(*phrases))) + f"{seed}楼{number}"
        for number in range(count)
    ]


def copy_repository(folder):
    return shutil.copytree(model_repository(), folder / "repository")


def other_version(folder):
    """A version folder whose model scores texts very differently: many small, summed windows."""
    version = shutil.copytree(bundled_model().parent, folder / "other")
    spec = Bundle.open(version / "bundle").spec
    windowing = replace(spec.windowing, size=12, overlap=2)
    Bundle.seal(version / "bundle", replace(spec, windowing=windowing, length_penalty=-4.0))
    return version


def publish_version(repository, version):
    """Make a copy of `version` the newest, as `modstream-train export` does."""
    model = repository / TRITON_MODEL
    number = 1 + max(int(path.name) for path in model.iterdir() if path.name.isdecimal())
    shutil.copytree(version, repository.parent / "staged").rename(model / str(number))
