"""The default severity and seller advice of each rule category."""

from typing import NamedTuple

MAX_SEVERITY = 10
# Subtracted from the category's severity for a rule whose level is `needs_proof`.
_NEEDS_PROOF_REDUCTION = 2


class CategoryDefaults(NamedTuple):
    severity: int
    advice: str


_CUSTOM = CategoryDefaults(5, "请删除或修改图片中标出的文字，然后重新上传。")
CATEGORIES = {
    "banned_goods": CategoryDefaults(
        10, "该商品可能属于禁售或禁止宣传的商品，请下架或删除相关描述。"
    ),
    "gambling": CategoryDefaults(10, "不得宣传赌博或作弊工具，请下架或删除相关描述。"),
    "medical_claim": CategoryDefaults(9, "普通商品不得宣称预防或治疗疾病，请删除功效和医疗用语。"),
    "state_endorsement": CategoryDefaults(
        8, "不得借用国家机关或其工作人员的名义，请删除相关表述。"
    ),
    "obscenity": CategoryDefaults(8, "请删除低俗或色情的文字。"),
    "false_guarantee": CategoryDefaults(7, "不得对效果、安全性或收益作出保证，请删除承诺性表述。"),
    "restricted_promotion": CategoryDefaults(7, "该类商品不得作此类宣传，请删除相关表述。"),
    "absolute_claim": CategoryDefaults(6, "请删除“最”“第一”“顶级”等绝对化用语，改为客观描述。"),
    "superstition": CategoryDefaults(6, "不得宣称招财、转运、辟邪等效果，请删除迷信用语。"),
    "unsourced_claim": CategoryDefaults(
        6, "请在图片上注明数据出处，或专利号和专利种类；否则请删除。"
    ),
    "price_claim": CategoryDefaults(4, "请注明被比较价格的含义或促销的起止时间，并保留凭证。"),
    "unfair_terms": CategoryDefaults(4, "请删除排除或限制消费者权利的条款。"),
    "review_incentive": CategoryDefaults(4, "不得以返现、红包或赠品换取好评，请删除相关内容。"),
    "off_platform_contact": CategoryDefaults(
        3, "请删除微信、QQ、电话、站外网址或二维码，通过平台与买家沟通。"
    ),
}


def get_default_severity(category: str, level: str) -> int:
    severity = CATEGORIES.get(category, _CUSTOM).severity
    return {"prohibited": severity, "needs_proof": severity - _NEEDS_PROOF_REDUCTION}.get(level, 0)


def get_default_advice(category: str) -> str:
    return CATEGORIES.get(category, _CUSTOM).advice
