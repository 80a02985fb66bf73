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
        searches INTEGER NOT NULL, local_seconds REAL NOT NULL, pending INTEGER NOT NULL DEFAULT 0);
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
CREATE TABLE source_records (
        run TEXT NOT NULL, scope TEXT NOT NULL, seq BIGINT NOT NULL, topic TEXT NOT NULL, data TEXT NOT NULL,
        PRIMARY KEY (run, scope, seq));
CREATE TABLE output_files (
        run TEXT NOT NULL, name TEXT NOT NULL, content_hash TEXT, persisted INTEGER NOT NULL,
        user_owned INTEGER NOT NULL, PRIMARY KEY (run, name));
CREATE INDEX output_files_by_hash ON output_files (content_hash);
CREATE TABLE orders (
        run TEXT NOT NULL, client_order_id TEXT NOT NULL, order_digest TEXT NOT NULL, confirmed INTEGER NOT NULL,
        PRIMARY KEY (run, client_order_id));
CREATE TABLE order_calls (
        run TEXT NOT NULL, call_key TEXT NOT NULL, client_order_id TEXT NOT NULL, PRIMARY KEY (run, call_key));
CREATE TABLE uploads (
        id TEXT PRIMARY KEY, run TEXT NOT NULL, name TEXT NOT NULL, content_hash TEXT NOT NULL,
        size_bytes BIGINT NOT NULL, created REAL NOT NULL);
CREATE INDEX uploads_by_run ON uploads (run);
CREATE INDEX uploads_by_hash ON uploads (content_hash);
CREATE TABLE draft_chunks (id INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX draft_chunks_by_run ON draft_chunks (run, id)
    ;
INSERT INTO format VALUES(1);
INSERT INTO format VALUES(2);
INSERT INTO runs VALUES('20270107-498e153b','objective','Buy two shares','{"saves_named_file":false,"request":"c37ea2525ba00782","limits":{"budget":1.0,"max_tasks":100,"max_searches":100,"max_tokens":1000000,"max_minutes":30.0},"settings":{"objective":["Buy two shares","an argument"],"initial_task":["Develop a task list","an argument"],"table_name":["babyagi","an argument"],"model":["fake-1","the environment"]}}','running','',1,'service',1799348311.651007,1799348312.2691116);
INSERT INTO events VALUES('20270107-498e153b',1,'{"type":"run_started","scope":"","time":1799348311.6586182,"run":"20270107-498e153b","kind":"objective","title":"Buy two shares","resumed":false}');
INSERT INTO events VALUES('20270107-498e153b',2,'{"type":"cycle_started","scope":"","time":1799348311.7807267,"cycle":1,"since":"","question":""}');
INSERT INTO events VALUES('20270107-498e153b',3,'{"type":"planning_started","scope":"","time":1799348311.7809048,"number":1,"results":[],"request":null}');
INSERT INTO events VALUES('20270107-498e153b',4,'{"type":"task_added","scope":"","time":1799348311.8073196,"task":1,"name":"Buy","search":"","after":[],"tools":["trading"],"read":"","parent":null,"by_user":false,"rows":[],"columns":[]}');
INSERT INTO events VALUES('20270107-498e153b',5,'{"type":"planning_finished","scope":"","time":1799348311.8076894,"number":1,"done":false,"answered":[],"missing":[],"error":"","full":false}');
INSERT INTO events VALUES('20270107-498e153b',6,'{"type":"task_started","scope":"","time":1799348311.810439,"task":1,"name":"Buy"}');
INSERT INTO events VALUES('20270107-498e153b',7,'{"type":"tool_called","scope":"task-1/tool","time":1799348311.858728,"tool":"place_order","arguments":{"symbol":"MSFT","side":"buy","qty":2}}');
INSERT INTO events VALUES('20270107-498e153b',8,'{"type":"made_private","scope":"task-1/tool","time":1799348311.8692026}');
INSERT INTO events VALUES('20270107-498e153b',9,'{"type":"approval_asked","scope":"task-1/tool","time":1799348311.8831234,"tool":"place_order","details":"Buy 2 of MSFT in the paper account at http://127.0.0.1:42723\n{\"symbol\":\"MSFT\",\"side\":\"buy\",\"type\":\"market\",\"time_in_force\":\"day\",\"qty\":\"2\"}"}');
INSERT INTO events VALUES('20270107-498e153b',10,'{"type":"question_opened","scope":"task-1/tool","time":1799348311.8846374,"question":"cae30e6c7a647078","tool":"place_order","details":"Buy 2 of MSFT in the paper account at http://127.0.0.1:42723\n{\"symbol\":\"MSFT\",\"side\":\"buy\",\"type\":\"market\",\"time_in_force\":\"day\",\"qty\":\"2\"}"}');
INSERT INTO events VALUES('20270107-498e153b',11,'{"type":"question_closed","scope":"task-1/tool","time":1799348312.2382567,"question":"cae30e6c7a647078"}');
INSERT INTO events VALUES('20270107-498e153b',12,'{"type":"approval_answered","scope":"task-1/tool","time":1799348312.2386663,"tool":"place_order","allowed":true,"reason":""}');
INSERT INTO events VALUES('20270107-498e153b',13,'{"type":"notice","scope":"task-1/tool/effect","time":1799348312.2686415,"text":"Order babyagi-fceb97cf618eccb9: Buy 2 of MSFT in the paper account at http://127.0.0.1:42723\n{\"symbol\":\"MSFT\",\"side\":\"buy\",\"type\":\"market\",\"time_in_force\":\"day\",\"qty\":\"2\"}"}');
INSERT INTO steps VALUES('20270107-498e153b','plan-1/model/call',1799348311.7853906,1799348311.8053737,'{"role":"plan","tools":[],"messages":[{"role":"system","content":"Plan work on an objective for workers wh"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Buy two "}]}','{"model":"fake-1","text":"{\"tasks\": [{\"name\": \"Buy\", \"offline\": true, \"tools\": [\"trading\"]}]}","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-498e153b','task-1/recall',1799348311.8132248,1799348311.8159325,'null','""',NULL);
INSERT INTO steps VALUES('20270107-498e153b','task-1/model/call',1799348311.8340077,1799348311.858208,'{"role":"execute","tools":["web_search","read_page","calculate","todo","show_account","list_positions","list_orders","place_order","cancel_order"],"messages":[{"role":"system","content":"Do your one task toward the objective; o"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Buy two "}]}','{"model":"fake-1","text":"","calls":[{"id":"call_2_0","name":"place_order","args":{"symbol":"MSFT","side":"buy","qty":2}}],"cut":false,"echo":{"content":"","additional_kwargs":{}}}',NULL);
INSERT INTO steps VALUES('20270107-498e153b','task-1/tool',1799348311.8589494,NULL,'{"tool":"place_order","arguments":{"symbol":"MSFT","side":"buy","qty":2}}',NULL,NULL);
INSERT INTO steps VALUES('20270107-498e153b','task-1/tool/effect',1799348312.263984,NULL,'null',NULL,NULL);
INSERT INTO charges VALUES('bd53913e7f8f7ca2','20270107-498e153b','plan-1/model/call',1799348311.7867563,0.00026040000000000004,600,0,0,0.0,0);
INSERT INTO charges VALUES('8957fdfd3808463d','20270107-498e153b','task-1/model/call',1799348311.835607,0.0003636,849,0,0,0.0,0);
INSERT INTO days VALUES('2027-01-07',0.0006240000000000004);
INSERT INTO inbox VALUES(1,'20270107-498e153b','approval','{"question":"cae30e6c7a647078","verdict":{"allowed":true,"reason":"","always":false}}');
INSERT INTO blobs VALUES('15a772aa1591b3976db1f852cac70d40afcd3070e71545b8b9f8fd63ba0d3e75',CAST('Buy two shares' AS BLOB));
INSERT INTO run_blobs VALUES('20270107-498e153b','query guard/user/15a772aa1591b3976db1f852cac70d40afcd3070e71545b8b9f8fd63ba0d3e75','15a772aa1591b3976db1f852cac70d40afcd3070e71545b8b9f8fd63ba0d3e75');
INSERT INTO source_records VALUES('20270107-498e153b','',1,'library','{"part_tokens":8000}');
INSERT INTO orders VALUES('20270107-498e153b','babyagi-fceb97cf618eccb9','b3b8a7fef1bf199e',0);
INSERT INTO order_calls VALUES('20270107-498e153b','d9168bbe5276e163','babyagi-fceb97cf618eccb9');
