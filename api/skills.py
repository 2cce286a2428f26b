"""Adding and enabling skills."""

from fastapi import APIRouter, Response

from foreword.api.access import Reader, Writer
from foreword.contracts.fields import Id
from foreword.contracts.replies import SkillEntry, Skills
from foreword.skills import catalog

router = APIRouter(prefix="/skills", tags=["skills"])


@router.post("", response_model=SkillEntry)
def add_skill(caller: Writer, body: catalog.NewSkill) -> Response:
    return caller.answer(catalog.add_skill, body)


@router.get("", response_model=Skills)
def list_skills(caller: Reader, user_id: Id | None = None) -> Response:
    return caller.answer(catalog.list_skills, user_id)


@router.post("/enable", response_model=SkillEntry)
def enable_skill(caller: Writer, body: catalog.Enabling) -> Response:
    return caller.answer(catalog.enable_skill, body)
