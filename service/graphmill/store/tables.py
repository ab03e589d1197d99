"""The schema. Each change to it needs a step in `migrations/versions`."""

import sqlalchemy as sa

metadata = sa.MetaData()

# A row outlasts its versions, so that a number never comes to mean another model.
models = sa.Table(
    "models",
    metadata,
    sa.Column("name", sa.String(255), primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
    sa.Column("unloaded", sa.Boolean, nullable=False),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("model", sa.ForeignKey("models.name"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("content", sa.String(64), nullable=False, index=True),
    sa.Column("format", sa.String(32), nullable=False),
    sa.Column("signature", sa.JSON, nullable=False),
    sa.Column("devices", sa.JSON, nullable=False),  # those that the upload named
    sa.Column("created", sa.Double, nullable=False),
)

# A row is written before its blob and removed after it, so that a crash leaves no blob that nothing knows of.
blobs = sa.Table("blobs", metadata, sa.Column("digest", sa.String(64), primary_key=True))

files = sa.Table(
    "files",
    metadata,
    sa.Column("model", sa.String(255), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("digest", sa.ForeignKey("blobs.digest"), nullable=False, index=True),
    sa.ForeignKeyConstraint(["model", "number"], ["versions.model", "versions.number"], ondelete="CASCADE"),
)

# The versions that a model's `model` ops are bound to, which the database will not let go of.
calls = sa.Table(
    "calls",
    metadata,
    sa.Column("model", sa.String(255), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("callee", sa.String(255), nullable=False),
    sa.Column("asked", sa.Integer),  # the version that the op names, if any
    sa.Column("callee_number", sa.Integer, nullable=False),
    sa.ForeignKeyConstraint(["model", "number"], ["versions.model", "versions.number"], ondelete="CASCADE"),
    sa.ForeignKeyConstraint(["callee", "callee_number"], ["versions.model", "versions.number"]),
)
