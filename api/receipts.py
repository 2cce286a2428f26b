"""What the model saw, and why."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from foreword.api.access import Reader
from foreword.contracts.receipts import Comparison, Receipt, ReceiptEntry
from foreword.contracts.replies import Page
from foreword.prompt import receipts

router = APIRouter(prefix="/receipts", tags=["receipts"])


@router.get("", response_model=Page[ReceiptEntry])
def list_receipts(caller: Reader, listing: Annotated[receipts.ReceiptListing, Query()]) -> Response:
    return caller.answer(receipts.list_receipts, listing)


@router.get("/{receipt_id}", response_model=Receipt)
def read_receipt(caller: Reader, receipt_id: str) -> Response:
    """The request exactly as it was handed out, unless it says that it is redacted."""
    return caller.answer(receipts.get_receipt, receipt_id)


@router.get("/{receipt_id}/compare/{later_id}", response_model=Comparison)
def compare_receipts(caller: Reader, receipt_id: str, later_id: str) -> Response:
    """Where the later request stops sharing the earlier one's cached prefix."""
    return caller.answer(receipts.compare_receipts, receipt_id, later_id)
