"""Chinese for the English `basis` and `reason` values that the default pack stores in matches."""

_CHINESE = {
    "platform policy": "平台规则",
    "negated": "否定表述",
    "a doubtful match": "文字识别不确定，请核对图片",
    "a link to the platform itself": "平台自有链接",
    "service attitude or goal": "表达服务态度或目标追求",
    "comparison within the seller's own range": "同一卖家的商品之间的比较",
    "a name or a trademark": "名称或商标",
    "an official award or title": "官方奖项或称号",
    "limited by time and place, or sourced: the source must bear it out": (
        "限定了时空范围或注明了出处，需核实"
    ),
    "a tip on use, timing or storage": "使用方法、时间或保存方式的提示",
    "a grade from a standard": "依据标准划分的等级",
    "a required notice or a safety warning": "法定提示语或安全警示",
    "a maker's details, which a label must give": "标签必须标注的生产者信息",
    "its source is given": "已注明出处",
    "the patent's number and type are given": "已注明专利号和专利种类",
}


def translate_to_chinese(text: str) -> str:
    """Text with no translation, such as a user's own reason, is returned unchanged."""
    return _CHINESE.get(text, text)
