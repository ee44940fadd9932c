"""Keep with each dataset how its file is to be read, and the warnings from reading it."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade():
    for name in ("encoding", "delimiter", "decimal"):
        op.add_column("datasets", sa.Column(name, sa.Text))
    op.add_column("datasets", sa.Column("header_row", sa.Integer))
    op.add_column("datasets", sa.Column("warnings", sa.JSON, nullable=False, server_default="[]"))


def downgrade():
    for name in ("warnings", "header_row", "decimal", "delimiter", "encoding"):
        op.drop_column("datasets", name)
