-- The dump of a database that the store wrote at revision 0001.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE blobs (
	digest VARCHAR(64) NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "blobs" VALUES('9372c470eeadd5ecd9c3c74c2b3cb633f8e2f2fad799250a0f70d652b6b825e4');
CREATE TABLE files (
	model VARCHAR(255) NOT NULL, 
	number INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	digest VARCHAR(64) NOT NULL, 
	PRIMARY KEY (model, number, position), 
	FOREIGN KEY(model, number) REFERENCES versions (model, number) ON DELETE CASCADE, 
	FOREIGN KEY(digest) REFERENCES blobs (digest)
);
INSERT INTO "files" VALUES('old',1,0,'m.onnx','9372c470eeadd5ecd9c3c74c2b3cb633f8e2f2fad799250a0f70d652b6b825e4');
CREATE TABLE models (
	name VARCHAR(255) NOT NULL, 
	last_version INTEGER NOT NULL, 
	unloaded BOOLEAN NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "models" VALUES('old',1,0);
CREATE TABLE versions (
	model VARCHAR(255) NOT NULL, 
	number INTEGER NOT NULL, 
	content VARCHAR(64) NOT NULL, 
	format VARCHAR(32) NOT NULL, 
	signature JSON NOT NULL, 
	devices JSON NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY (model, number), 
	FOREIGN KEY(model) REFERENCES models (name)
);
INSERT INTO "versions" VALUES('old',1,'a8c342b626ec803daf95af43789d6e6998dc380de64f98e28884de481af8112d','onnx','{"inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}], "outputs": [{"name": "y", "datatype": "BYTES", "shape": null}]}','["cuda:1"]',1799418071.9163261);
CREATE INDEX ix_versions_content ON versions (content);
CREATE INDEX ix_files_digest ON files (digest);
COMMIT;
