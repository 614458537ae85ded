"""Texts that tokenizers get wrong, and what the `tokenizers` library makes of them."""

import json
import random
from pathlib import Path

from tokenizers import Tokenizer

PROSE = [
    "The joiner cuts the tenon first, and then the mortise that it's meant for.",
    "I'M sure they'LL say we'd've DON'T; it'ſ 'S 's ’s",
    "Zwölf Boxkämpfer trugen große Maßstäbe über die Straße.",
    "Où est passé l'été ? Ça dépend du cœur.",
    "Столяр вырезал шип и проверил соединение.",
    "Ο ξυλουργός έκοψε το ξύλο στα δύο.",
    "木匠先做榫头，再凿卯眼。大工はほぞを切りました。",
    "목수가 나무를 잘랐습니다 \u1112\u1161\u11ab\u1100\u1173\u11af",
    "قطع النجار الخشب ١٢٣ ו\u05b0הנגר חתך",
    "बढ़ई ने लकड़ी काटी। ช่างไม้ตัดไม้ Thợ mộc cưa gỗ",
    "3.14159 1234567890 ½ Ⅷ x² ４２ 1,000,000 0x1F",
    "int main(void)\n{\n\tfor (int i = 0; i < 10; i++)\r\n        sum += a[i] << 2;\n}\n",
    'def f(x):\n    return {"k": [x**2, None]}  # 注释\n\n\n',
    "🙂🙃 👩‍👩‍👧‍👦 🇳🇿 👍🏽 ❤️ 1️⃣ 𝔘𝔫𝔦 𠜎",
]
ODDITIES = [
    "",
    " ",
    "   leading and trailing   ",
    "a  b   c\t\td \n e\n\n\n f \r\n\r\n",
    "a\u00a0b\u2003 c\u3000\u3000d\u2028e\u0085 f\u180e \u180eg\u200b h\ufeff\x0b\x0c\x1c i",
    "nul\0 and \0\0 controls \x01\x04\x1b[0m\x7f\u00ad",
    "e\u0301 a\u0323\u0307 a\u0307\u0323 \u212b \u0958 ﬁ ㍿ \ufdfa \u0301",
    "▁ ▁▁word▁ Ġword <0x41> \ufffd \U0010ffff",
    "a" * 70 + " " * 41 + "=" * 33,
]
# Blocks that the Unicode versions on both sides agree about.
BLOCKS = [(0, 0x7F), (0x20, 0x7E), (0x80, 0x34E), (0x400, 0x4FF), (0x900, 0x97F)]
BLOCKS += [(0x2000, 0x206F), (0x3041, 0x30FF), (0x4E00, 0x9FA5), (0xAC00, 0xD7A3)]
BLOCKS += [(0x1F600, 0x1F64F)]


def random_text(generator: random.Random, added: list[str]) -> str:
    def fragment() -> str:
        kind = generator.randrange(6)
        if kind == 0:
            return generator.choice(" \t\n\r\u00a0") * generator.randint(1, 3)
        if kind == 1 and added:
            spelling = generator.choice(added)
            return generator.choice([spelling, f" {spelling} ", spelling[:-1]])
        if kind == 2:
            block = generator.choice(BLOCKS)
            return "".join(chr(generator.randint(*block)) for _ in range(generator.randint(1, 4)))
        source = generator.choice(PROSE + ODDITIES)
        start = generator.randint(0, len(source))
        return source[start : start + generator.randint(1, 12)]

    return "".join(fragment() for _ in range(generator.randint(1, 8)))


def texts(added: list[str], random_count: int) -> list[str]:
    generator = random.Random(0)
    around = [f"{token}a{token} b {token}  {token}{token}\n" for token in added[:8]]
    return PROSE + ODDITIES + around + [random_text(generator, added) for _ in range(random_count)]


def library_cases(tokenizer: Tokenizer, random_count: int) -> list[dict]:
    added = [token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items())]
    cases = []
    for text in texts(added, random_count):
        ids = tokenizer.encode(text).ids
        case = {
            "text": text,
            "framed": ids,
            "decoded": tokenizer.decode(ids, skip_special_tokens=False),
        }
        if not text.isascii() and not any(token in text for token in added):
            cases.append(case)  # The other modes would only repeat long lists.
            continue
        case["visible"] = tokenizer.decode(ids, skip_special_tokens=True)
        case["plain"] = tokenizer.encode(text, add_special_tokens=False).ids
        tokenizer.encode_special_tokens = True
        case["as_text"] = tokenizer.encode(text, add_special_tokens=False).ids
        tokenizer.encode_special_tokens = False
        cases.append(case)
    return cases


def write_cases(folder: Path, cases: list[dict]) -> None:
    lines = ",\n".join(
        json.dumps(case, ensure_ascii=False, separators=(",", ":")) for case in cases
    )
    (folder / "cases.json").write_text(f'{{"cases":[\n{lines}\n]}}\n')
