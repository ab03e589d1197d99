"""The versions that a model's `model` ops are bound to."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "calls",
        sa.Column("model", sa.String(255), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("callee", sa.String(255), nullable=False),
        sa.Column("asked", sa.Integer),
        sa.Column("callee_number", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(["model", "number"], ["versions.model", "versions.number"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["callee", "callee_number"], ["versions.model", "versions.number"]),
    )
