"""Create the tables for CDS Hooks: bindings, feedback and used tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade():
    op.create_table(
        "cds_bindings",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("binding", sa.JSON, nullable=False),
    )
    op.create_table(
        "cds_feedback",
        sa.Column("binding", sa.Text, sa.ForeignKey("cds_bindings.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("card", sa.Text, primary_key=True),
        sa.Column("outcome", sa.Text, primary_key=True),
    )
    op.create_table(
        "cds_tokens",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("expires_at", sa.Double, nullable=False, index=True),
    )


def downgrade():
    for table in ("cds_tokens", "cds_feedback", "cds_bindings"):
        op.drop_table(table)
