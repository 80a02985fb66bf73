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
INSERT INTO runs VALUES('20270107-de75a811','chat','Chat','{"settings":{"objective":[null,"an argument"],"initial_task":["Develop a task list","an argument"],"table_name":["babyagi","an argument"],"model":["fake-1","the environment"]}}','running','',1,'',1799343536.3410776,1799343536.3616316);
INSERT INTO events VALUES('20270107-de75a811',1,'{"type":"run_started","scope":"","time":1799343536.342561,"run":"20270107-de75a811","kind":"chat","title":"Chat","resumed":false}');
INSERT INTO events VALUES('20270107-de75a811',2,'{"type":"message_sent","scope":"","time":1799343536.348848,"text":"Pay Kim","images":[]}');
INSERT INTO events VALUES('20270107-de75a811',3,'{"type":"tool_called","scope":"message-1/tool","time":1799343536.3584304,"tool":"pay","arguments":{"text":"Kim"}}');
INSERT INTO events VALUES('20270107-de75a811',4,'{"type":"approval_asked","scope":"message-1/tool","time":1799343536.3584778,"tool":"pay","details":"pay {\"text\":\"Kim\"}"}');
INSERT INTO events VALUES('20270107-de75a811',5,'{"type":"approval_answered","scope":"message-1/tool","time":1799343536.3584971,"tool":"pay","allowed":true,"reason":""}');
INSERT INTO steps VALUES('20270107-de75a811','message-1/model/call',1799343536.3506358,1799343536.3547318,'{"role":"execute","tools":["pay"],"messages":[{"role":"system","content":"You are a capable, candid assistant. Use"},{"role":"human","content":"Pay Kim"}]}',NULL,'fake-1 has no native tool calls.');
INSERT INTO steps VALUES('20270107-de75a811','message-1/stand-in-0/model/call',1799343536.3547897,1799343536.3581607,'{"role":"execute","tools":[],"messages":[{"role":"system","content":"You are a capable, candid assistant. Use"},{"role":"human","content":"Pay Kim"}]}','{"model":"fake-1","text":"[__PAY__] Kim [/__PAY__]","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-de75a811','message-1/tool',1799343536.3585608,1799343536.3608747,'{"tool":"pay","arguments":{"text":"Kim"}}','{"tool":"pay","text":"Paid Kim.","artifact":{},"failed":false}',NULL);
INSERT INTO steps VALUES('20270107-de75a811','message-1/tool/effect',1799343536.3588235,1799343536.3606067,'null','{"tool":"pay","text":"Paid Kim.","artifact":{},"failed":false}',NULL);
INSERT INTO steps VALUES('20270107-de75a811','message-1/stand-in-1/model/call',1799343536.3615506,NULL,'{"role":"execute","tools":[],"messages":[{"role":"system","content":"You are a capable, candid assistant. Use"},{"role":"human","content":"Pay Kim"},{"role":"ai","content":"[__PAY__] Kim [/__PAY__]"},{"role":"human","content":"<tool_result>\nPaid Kim.\n</tool_result>"}]}',NULL,NULL);
INSERT INTO charges VALUES('780843cec56045e8','20270107-de75a811','message-1/model/call',1799343536.350723,0.0,0,0,0,0.0);
INSERT INTO charges VALUES('004db9dc59bf29ef','20270107-de75a811','message-1/stand-in-0/model/call',1799343536.3548565,6.240000000000001e-05,135,0,0,0.0);
INSERT INTO charges VALUES('f84f4655dfe1cfba','20270107-de75a811','message-1/stand-in-1/model/call',1799343536.361623,0.005051600000000001,3629,0,0,0.0);
INSERT INTO blobs VALUES('4e52a7a960e6ff971d7e5f13ecc35332d0bbe75e6b9c598277457eb919157162',CAST('["library",{"part_tokens":8000}]' AS BLOB));
INSERT INTO run_blobs VALUES('20270107-de75a811','sources  1799343536346505243','4e52a7a960e6ff971d7e5f13ecc35332d0bbe75e6b9c598277457eb919157162');
