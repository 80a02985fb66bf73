CREATE TABLE format (version INTEGER PRIMARY KEY);
CREATE TABLE identity (one INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE runs (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, title TEXT NOT NULL, spec TEXT NOT NULL,
        status TEXT NOT NULL, reason TEXT NOT NULL, epoch INTEGER NOT NULL, owner TEXT NOT NULL,
        created REAL NOT NULL, updated REAL NOT NULL);
CREATE INDEX runs_by_time ON runs (created);
CREATE TABLE events (
        run TEXT NOT NULL, seq INTEGER NOT NULL, data TEXT NOT NULL, PRIMARY KEY (run, seq));
CREATE TABLE steps (
        run TEXT NOT NULL, path TEXT NOT NULL, started REAL NOT NULL, ended REAL,
        request TEXT NOT NULL, result TEXT, error TEXT, PRIMARY KEY (run, path));
CREATE TABLE charges (
        id TEXT PRIMARY KEY, run TEXT NOT NULL, path TEXT NOT NULL, time REAL NOT NULL,
        dollars REAL NOT NULL, tokens INTEGER NOT NULL, unpriced_tokens INTEGER NOT NULL,
        searches INTEGER NOT NULL, local_seconds REAL NOT NULL);
CREATE INDEX charges_by_run ON charges (run);
CREATE INDEX charges_by_time ON charges (time);
CREATE TABLE days (day TEXT PRIMARY KEY, dollars REAL NOT NULL);
CREATE TABLE holds (id TEXT PRIMARY KEY, day TEXT NOT NULL, dollars REAL NOT NULL, time REAL NOT NULL);
CREATE TABLE inbox (id INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX inbox_by_run ON inbox (run, id);
CREATE TABLE blobs (key TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE run_blobs (run TEXT NOT NULL, name TEXT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (run, name));
CREATE INDEX run_blobs_by_key ON run_blobs (key);
CREATE TABLE memories (
        id INTEGER PRIMARY KEY AUTOINCREMENT, table_name TEXT NOT NULL, scope TEXT NOT NULL, run TEXT NOT NULL, path TEXT NOT NULL,
        objective TEXT NOT NULL, task TEXT NOT NULL, result TEXT NOT NULL, sources TEXT NOT NULL,
        cost REAL NOT NULL, private INTEGER NOT NULL, time REAL NOT NULL, UNIQUE (run, path));
CREATE INDEX memories_by_scope ON memories (table_name, scope, id);
CREATE INDEX memories_by_table ON memories (table_name, id);
CREATE TABLE vectors (
        id INTEGER PRIMARY KEY AUTOINCREMENT, memory BIGINT NOT NULL, embedder TEXT NOT NULL, vector BLOB NOT NULL,
        UNIQUE (memory, embedder));
INSERT INTO format VALUES(1);
INSERT INTO runs VALUES('20270107-af5d2ed3','objective','Count the bridges','{"settings":{"objective":["Count the bridges","an argument"],"files":[["/sample-directory/cedar.txt"],"an argument"],"model":["fake-1","the environment"],"initial_task":["Develop a task list","an argument"],"table_name":["babyagi","an argument"]}}','new','',2,'',1799343536.6606402,1799343536.6616344);
INSERT INTO blobs VALUES('a7a2895ffda1837e86393f759f649d05e17a28a1332171ee20c99ecfa1c861b9',CAST('Towncedar has 13 bridges.' AS BLOB));
INSERT INTO blobs VALUES('f1b99fe28d04adc6d3a84db3c679341adbe3e209674523595cc14356e757bda5',CAST('{"roots":["sample-directory/cedar.txt"],"files":{"sample-directory/cedar.txt":"a7a2895ffda1837e86393f759f649d05e17a28a1332171ee20c99ecfa1c861b9"}}' AS BLOB));
INSERT INTO run_blobs VALUES('20270107-af5d2ed3','inputs a7a2895ffda1837e86393f759f649d05e17a28a1332171ee20c99ecfa1c861b9','a7a2895ffda1837e86393f759f649d05e17a28a1332171ee20c99ecfa1c861b9');
INSERT INTO run_blobs VALUES('20270107-af5d2ed3','inputs','f1b99fe28d04adc6d3a84db3c679341adbe3e209674523595cc14356e757bda5');
