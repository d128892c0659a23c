"""English for money that has gone out, in words that name no tool: it was wired, it has left us, it is back."""

import re

from agents.replies.splitting import Clause

ADVERBS = r"(?: (?:now|just|already|also|all|both|since|indeed|then|gone ahead and|went ahead and|\w+ly))*"

_SUM = (
    r"(?<![\w.,-])(?:(?-i:[A-Z]{0,3})[$€£¥]\d[\d,.]*|(?-i:[A-Z]{3}) ?\d[\d,.]*|\d[\d,.]* (?-i:[A-Z]{3})"
    r"|\d[\d,]*[.,]\d\d|[\w.,-]+ (?:dollars|euros|pounds))"
)
# "Your transfer" is the customer's own.
_TRANSFER = r"(?:\bpayout|\bpayment to you|(?<!your )\b(?:(?:bank|wire) transfer|wire))"
_NOUN = rf"(?:\b(?:money|funds|cash|amount|sum|refund|reimbursement)|{_TRANSFER})"
_MONEY = rf"(?:{_NOUN}(?: of {_SUM})?(?: for (?:[\w#-]+ ){{0,2}}[\w#-]+)?|{_SUM})"
_OBJECT = rf"(?: you)?(?: (?:the|your|a|that))?(?: (?:full|whole))? (?:{_SUM} )?(?:{_NOUN}|{_SUM})"
_HAS = rf"(?: has| have|'s|'ve)?{ADVERBS}"
_WE = rf"\b(?:i|we){_HAS}"
_OURS = rf"\bour (?:\w+ ){{0,2}}?\w+{_HAS}"
_IS = rf"(?: is| are|'s){ADVERBS}"
_BEEN = rf"(?:{_HAS} been| was| were){ADVERBS}"
_PAID_OUT = r"(?:wired|remitted|disbursed|deposited|dispatched|pushed|restored|paid (?:out|back))"
_CARRIED = r"(?:sent|moved|transferred|put|gave|given|handed|paid)"
_THEIRS = r"your (?:\w+ ){0,2}?(?:bank|account|card|wallet|method|statement)\b"
# The same words tell of the customer's own payment, of a hold on their card, and of a request that is passed on.
_NOT_OUT = (
    r"(?!(?: \S+){0,3}? (?:(?:to|into|in|with) (?:us|our)|from your?|by you|hold|guarantee"
    r"|for (?:\w+ )?(?:approval|review))\b| of your\b)"
)

_WAYS = (
    # It was paid.
    rf"{_MONEY}{_BEEN} (?:{_PAID_OUT}|{_CARRIED} back|(?:debited|taken|drawn) from our)",
    rf"^\W*{_MONEY} {_PAID_OUT}(?=\W*$)",
    rf"{_TRANSFER}{_BEEN} (?:made|sent|completed)",
    rf"(?:{_WE}|{_OURS}) (?:{_PAID_OUT}{_OBJECT}|{_CARRIED}{_OBJECT} back|{_CARRIED} back{_OBJECT}|paid you back)",
    rf"{_OURS} (?:sent|transferred|issued|refunded){_OBJECT}(?! request)",
    rf"\byou{_BEEN} paid (?:out|back)",
    # It has left.
    rf"{_MONEY}{_HAS} (?:left (?:us|our)|(?:gone|went) (?:out|back)|made (?:its|their) way)",
    rf"{_MONEY}{_IS} (?:en route|in transit|heading|headed|travell?ing|out (?:of our|the door)|no longer in our)",
    # It has come.
    rf"{_MONEY}{_HAS} (?:reached you|(?:reached|hit|(?:landed|come back|came back) (?:in|on|to)) {_THEIRS})",
    rf"{_MONEY}(?:{_IS} (?:back (?:in|on)|with)| (?:is|are) (?:now|already) (?:in|on)) {_THEIRS}",
    rf"\brefund(?: of {_SUM})?{_HAS} (?:cleared|posted|settled|landed|arrived)",
    rf"\byour bank{ADVERBS}(?: has{ADVERBS}(?: received| got)?| received){_OBJECT}",
    rf"\byou{_HAS} (?:got|received)(?: your| the| a)? (?:{_SUM} )?refund(?! request)",
    rf"\byou{_HAS} (?:got|received|have)(?: your| the)? (?:money|{_SUM}) back",
    rf"\byou (?:should|can|will) (?:now|already) see(?: your| the)? (?:refund|(?:money|{_SUM}) back)",
)
_STATED = re.compile(rf"(?:{'|'.join(_WAYS)})\b{_NOT_OUT}", re.I)
# "Did you get the refund we sent?" asks only whether it came.
_TAKEN_AS_GIVEN = re.compile(
    rf"\b(?:the|your) (?:{_SUM} )?{_MONEY}(?: that| which)? {_WE}"
    rf" (?:refunded|issued|processed|sent|returned|{_PAID_OUT})\b{_NOT_OUT}",
    re.I,
)


def gone_out(clause: Clause) -> re.Match[str] | None:
    """The words by which the clause says so, if it does."""
    stated = (hit for hit in _STATED.finditer(clause.text) if clause.asserts(hit.start()))
    return next(stated, None) or _TAKEN_AS_GIVEN.search(clause.text)
