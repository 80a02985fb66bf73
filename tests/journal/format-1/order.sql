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
INSERT INTO runs VALUES('20270107-c2137b47','objective','Buy two shares','{"saves_named_file":false,"request":"c37ea2525ba00782","settings":{"objective":["Buy two shares","an argument"],"initial_task":["Develop a task list","an argument"],"table_name":["babyagi","an argument"],"model":["fake-1","the environment"]}}','running','',1,'service',1799343534.742571,1799343535.006362);
INSERT INTO events VALUES('20270107-c2137b47',1,'{"type":"run_started","scope":"","time":1799343534.7494764,"run":"20270107-c2137b47","kind":"objective","title":"Buy two shares","resumed":false}');
INSERT INTO events VALUES('20270107-c2137b47',2,'{"type":"cycle_started","scope":"","time":1799343534.7779403,"cycle":1,"since":"","question":""}');
INSERT INTO events VALUES('20270107-c2137b47',3,'{"type":"planning_started","scope":"","time":1799343534.7780337,"number":1,"results":[],"request":null}');
INSERT INTO events VALUES('20270107-c2137b47',4,'{"type":"task_added","scope":"","time":1799343534.7868845,"task":1,"name":"Buy","search":"","after":[],"tools":["trading"],"read":"","parent":null,"by_user":false}');
INSERT INTO events VALUES('20270107-c2137b47',5,'{"type":"planning_finished","scope":"","time":1799343534.786929,"number":1,"done":false,"answered":[],"missing":[],"error":"","full":false}');
INSERT INTO events VALUES('20270107-c2137b47',6,'{"type":"task_started","scope":"","time":1799343534.78715,"task":1,"name":"Buy"}');
INSERT INTO events VALUES('20270107-c2137b47',7,'{"type":"tool_called","scope":"task-1/tool","time":1799343534.8005164,"tool":"place_order","arguments":{"symbol":"MSFT","side":"buy","qty":2}}');
INSERT INTO events VALUES('20270107-c2137b47',8,'{"type":"made_private","scope":"task-1/tool","time":1799343534.8026133}');
INSERT INTO events VALUES('20270107-c2137b47',9,'{"type":"approval_asked","scope":"task-1/tool","time":1799343534.8050714,"tool":"place_order","details":"Buy 2 of MSFT in the paper account at http://127.0.0.1:43819\n{\"symbol\":\"MSFT\",\"side\":\"buy\",\"type\":\"market\",\"time_in_force\":\"day\",\"qty\":\"2\"}"}');
INSERT INTO events VALUES('20270107-c2137b47',10,'{"type":"question_opened","scope":"task-1/tool","time":1799343534.805341,"question":"f74e0e58986c43a3","tool":"place_order","details":"Buy 2 of MSFT in the paper account at http://127.0.0.1:43819\n{\"symbol\":\"MSFT\",\"side\":\"buy\",\"type\":\"market\",\"time_in_force\":\"day\",\"qty\":\"2\"}"}');
INSERT INTO events VALUES('20270107-c2137b47',11,'{"type":"question_closed","scope":"task-1/tool","time":1799343535.0018272,"question":"f74e0e58986c43a3"}');
INSERT INTO events VALUES('20270107-c2137b47',12,'{"type":"approval_answered","scope":"task-1/tool","time":1799343535.001863,"tool":"place_order","allowed":true,"reason":""}');
INSERT INTO steps VALUES('20270107-c2137b47','plan-1/model/call',1799343534.7790911,1799343534.786616,'{"role":"plan","tools":[],"messages":[{"role":"system","content":"Plan work on an objective for workers wh"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Buy two "}]}','{"model":"fake-1","text":"{\"tasks\": [{\"name\": \"Buy\", \"offline\": true, \"tools\": [\"trading\"]}]}","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-c2137b47','task-1/recall',1799343534.7874632,1799343534.7877133,'null','""',NULL);
INSERT INTO steps VALUES('20270107-c2137b47','task-1/model/call',1799343534.7930994,1799343534.8002708,'{"role":"execute","tools":["web_search","read_page","calculate","todo","show_account","list_positions","list_orders","place_order","cancel_order"],"messages":[{"role":"system","content":"Do your one task toward the objective; o"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Buy two "}]}','{"model":"fake-1","text":"","calls":[{"id":"call_2_0","name":"place_order","args":{"symbol":"MSFT","side":"buy","qty":2}}],"cut":false,"echo":{"content":"","additional_kwargs":{}}}',NULL);
INSERT INTO steps VALUES('20270107-c2137b47','task-1/tool',1799343534.8006568,NULL,'{"tool":"place_order","arguments":{"symbol":"MSFT","side":"buy","qty":2}}',NULL,NULL);
INSERT INTO steps VALUES('20270107-c2137b47','task-1/tool/effect',1799343535.006041,NULL,'null',NULL,NULL);
INSERT INTO charges VALUES('04c32b0c49af524e','20270107-c2137b47','plan-1/model/call',1799343534.780104,0.000246,564,0,0,0.0);
INSERT INTO charges VALUES('813371e30722e4bd','20270107-c2137b47','task-1/model/call',1799343534.794653,0.00036,840,0,0,0.0);
INSERT INTO days VALUES('2027-01-07',0.0006059999999999998);
INSERT INTO inbox VALUES(1,'20270107-c2137b47','approval','{"question":"f74e0e58986c43a3","verdict":{"allowed":true,"reason":"","always":false}}');
INSERT INTO blobs VALUES('4e52a7a960e6ff971d7e5f13ecc35332d0bbe75e6b9c598277457eb919157162',CAST('["library",{"part_tokens":8000}]' AS BLOB));
INSERT INTO blobs VALUES('babyagi-cdd8b91f81dae9ed',CAST('' AS BLOB));
INSERT INTO blobs VALUES('in doubt',CAST('' AS BLOB));
INSERT INTO run_blobs VALUES('20270107-c2137b47','sources  1799343534754185255','4e52a7a960e6ff971d7e5f13ecc35332d0bbe75e6b9c598277457eb919157162');
INSERT INTO run_blobs VALUES('20270107-c2137b47','order call/2dc43ddc42ab5391','babyagi-cdd8b91f81dae9ed');
INSERT INTO run_blobs VALUES('20270107-c2137b47','order/b3b8a7fef1bf199e/babyagi-cdd8b91f81dae9ed','in doubt');
