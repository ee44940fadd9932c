"""Let a key be limited to aliases or services, and keep what is needed to forecast a fit's time."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade():
    for name in ("aliases", "services"):
        op.add_column("api_keys", sa.Column(name, sa.JSON, nullable=False, server_default="[]"))
    op.add_column("models", sa.Column("cost", sa.Double, nullable=False, server_default="0"))
    op.add_column("models", sa.Column("started_at", sa.DateTime(timezone=True)))


def downgrade():
    for name in ("started_at", "cost"):
        op.drop_column("models", name)
    for name in ("services", "aliases"):
        op.drop_column("api_keys", name)
