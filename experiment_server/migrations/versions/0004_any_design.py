"""A trial keeps any factors, columns and marks, where it had two columns for repetition priming."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("trials", Column("further", Text, nullable=False, server_default="{}"))
    op.get_bind().exec_driver_sql(
        """
        UPDATE trials SET further =
            '{"exposure": ' || COALESCE(CAST(exposure AS TEXT), 'null')
            || ', "lag": ' || COALESCE(CAST(lag AS TEXT), 'null') || '}'
        """
    )
    with op.batch_alter_table("trials") as trials:
        trials.drop_column("exposure")
        trials.drop_column("lag")
