"""Synthetic tables for the classifier tests."""

# ruff: noqa: E501

import numpy as np
import pandas as pd
from scipy.special import expit


def make_clinic(row_count, seed=0, strength=3.0, shift=0.0):
    """Return a table and outcomes that depend only on glucose and ward. A negative `shift` makes "ill" rare."""
    rng = np.random.default_rng(seed)
    glucose, ward = rng.normal(size=row_count), rng.choice(["A", "B"], row_count)
    table = pd.DataFrame(
        {
            "glucose": 110 + 15 * glucose,
            "height": rng.normal(170, 9, row_count),
            "pulse": np.where(rng.random(row_count) < 0.1, np.nan, rng.normal(70, 8, row_count)),
            "ward": ward,
            "hand": rng.choice(["left", "right"], row_count),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, row_count), "D"),
        }
    )
    is_ill = rng.random(row_count) < expit(strength * (glucose + (ward == "A") - 0.5) + shift)
    return table, np.where(is_ill, "ill", "well")


def make_blobs(row_count, class_count=2, column_count=4, separation=6.0, seed=0):
    """Return points and labels: one Gaussian cluster per class, offset by `separation` along its own axis."""
    rng = np.random.default_rng(seed)
    labels = np.arange(row_count) % class_count
    return rng.normal(size=(row_count, column_count)) + separation * np.eye(column_count)[labels], labels


def flip_labels(labels, share, seed=0):
    """Return binary `labels` with about `share` of them inverted, and the mask of those."""
    is_flipped = np.random.default_rng(seed).random(len(labels)) < share
    return labels ^ is_flipped, is_flipped


# Per script: positive phrases, negative phrases, neutral phrases and the phrase separator.
PHRASES = {
    "English": ("looks jaundiced|losing weight", "feels well|no weight change", "seen at home|takes statins|lives alone|walks daily|sleeps badly|please advise|bloods sent", ", "),
    "German": ("mit Gelbsucht|mit Aszites", "mit Appetit|mit Energie", "wohnt allein|nimmt Statine|geht viel|schläft schlecht|bitte um Rat|raucht nicht|seit Montag", ", "),
    "Chinese": ("皮肤发黄|体重下降", "精神良好|食欲正常", "在家就诊|服用他汀|独自居住|每天散步|睡眠不佳|请予指导|已经抽血", ""),
    "Thai": ("ตัวเหลือง|น้ำหนักลด", "สบายดี|กินได้ปกติ", "ตรวจที่บ้าน|ใช้ยาลดไขมัน|อยู่คนเดียว|เดินทุกวัน|นอนไม่หลับ|โปรดแนะนำ|ส่งเลือดแล้ว", ""),
    "Hindi": ("पीलिया है|वज़न घटा", "तबीयत ठीक|भूख सामान्य", "घर पर देखा|दवा लेते|अकेले रहते|रोज़ टहलते|नींद कम|सलाह दें|खून भेजा", ", "),
}  # fmt: skip


def make_notes(is_ill, script="English", seed=0):
    """Return notes with one informative and three neutral phrases. One in ten contradicts `is_ill`."""
    rng, (*phrases, separator) = np.random.default_rng(seed), PHRASES[script]
    positive, negative, neutral = (options.split("|") for options in phrases)
    informative = [rng.choice(positive if label else negative) for label in flip_labels(is_ill, 0.1, seed + 100)[0]]
    return [separator.join(rng.permutation([phrase, *rng.choice(neutral, 3, replace=False)])) for phrase in informative]
