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
INSERT INTO runs VALUES('20270107-535b05a9','objective','Do both','{"in_code":true,"settings":{"objective":["Do both","an argument"],"initial_task":["Develop a task list","an argument"],"table_name":["babyagi","an argument"],"workers":[1,"an argument"],"model":["fake-1","the environment"]}}','running','',1,'',1799343536.2533298,1799343536.3029816);
INSERT INTO events VALUES('20270107-535b05a9',1,'{"type":"run_started","scope":"","time":1799343536.2548041,"run":"20270107-535b05a9","kind":"objective","title":"Do both","resumed":false}');
INSERT INTO events VALUES('20270107-535b05a9',2,'{"type":"cycle_started","scope":"","time":1799343536.2712488,"cycle":1,"since":"","question":""}');
INSERT INTO events VALUES('20270107-535b05a9',3,'{"type":"planning_started","scope":"","time":1799343536.2713385,"number":1,"results":[],"request":null}');
INSERT INTO events VALUES('20270107-535b05a9',4,'{"type":"task_added","scope":"","time":1799343536.2761924,"task":1,"name":"First","search":"","after":[],"tools":[],"read":"","parent":null,"by_user":false}');
INSERT INTO events VALUES('20270107-535b05a9',5,'{"type":"task_added","scope":"","time":1799343536.2781157,"task":2,"name":"Second","search":"","after":[],"tools":[],"read":"","parent":null,"by_user":false}');
INSERT INTO events VALUES('20270107-535b05a9',6,'{"type":"planning_finished","scope":"","time":1799343536.278154,"number":1,"done":false,"answered":[],"missing":[],"error":"","full":false}');
INSERT INTO events VALUES('20270107-535b05a9',7,'{"type":"tasks_ordered","scope":"","time":1799343536.2822106,"tasks":[1,2]}');
INSERT INTO events VALUES('20270107-535b05a9',8,'{"type":"task_started","scope":"","time":1799343536.2822711,"task":1,"name":"First"}');
INSERT INTO events VALUES('20270107-535b05a9',9,'{"type":"task_finished","scope":"","time":1799343536.2839499,"task":1,"result":"Stored result of First.","sources":[],"cost":0.0,"computed":[],"foreseen":false}');
INSERT INTO events VALUES('20270107-535b05a9',10,'{"type":"planning_started","scope":"","time":1799343536.2840078,"number":2,"results":[1],"request":null}');
INSERT INTO events VALUES('20270107-535b05a9',11,'{"type":"planning_finished","scope":"","time":1799343536.301969,"number":2,"done":false,"answered":[],"missing":[],"error":"","full":false}');
INSERT INTO events VALUES('20270107-535b05a9',12,'{"type":"task_started","scope":"","time":1799343536.302029,"task":2,"name":"Second"}');
INSERT INTO steps VALUES('20270107-535b05a9','plan-1/model/call',1799343536.2721646,1799343536.2778578,'{"role":"plan","tools":[],"messages":[{"role":"system","content":"Plan work on an objective for workers wh"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Do both\n"}]}','{"model":"fake-1","text":"{\"tasks\": [{\"name\": \"First\", \"offline\": true}, {\"name\": \"Second\", \"offline\": true}]}","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-535b05a9','order-12849a365ef01811/model/call',1799343536.2786896,1799343536.2820647,'{"role":"order","tools":[],"messages":[{"role":"system","content":"Order the tasks by how much they do for "},{"role":"human","content":"Today is 2027-01-07.\nObjective: Do both\n"}]}','{"model":"fake-1","text":"{\"order\": [1, 2]}","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-535b05a9','task-1/recall',1799343536.2825143,1799343536.2827609,'null','""',NULL);
INSERT INTO steps VALUES('20270107-535b05a9','task-1/chain',1799343536.2833087,1799343536.283638,'{"objective":"Do both","task":"First","context":""}','"Stored result of First."',NULL);
INSERT INTO steps VALUES('20270107-535b05a9','plan-2/model/call',1799343536.298166,1799343536.3017998,'{"role":"plan","tools":[],"messages":[{"role":"system","content":"Steer work on an objective. Tagged text "},{"role":"human","content":"Today is 2027-01-07.\nObjective: Do both\n"}]}','{"model":"fake-1","text":"{\"tasks\": []}","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-535b05a9','task-2/recall',1799343536.3022847,1799343536.3024645,'null','"Stored result of First."',NULL);
INSERT INTO steps VALUES('20270107-535b05a9','task-2/chain',1799343536.30296,NULL,'{"objective":"Do both","task":"Second","context":"Stored result of First."}',NULL,NULL);
INSERT INTO charges VALUES('a241aa11fe82477d','20270107-535b05a9','plan-1/model/call',1799343536.2722704,0.0002476,553,0,0,0.0);
INSERT INTO charges VALUES('adf7a197e72f4c34','20270107-535b05a9','order-12849a365ef01811/model/call',1799343536.2787454,4.24e-05,91,0,0,0.0);
INSERT INTO charges VALUES('fbbc40c650b67342','20270107-535b05a9','plan-2/model/call',1799343536.298242,0.00013560000000000002,327,0,0,0.0);
INSERT INTO blobs VALUES('4e52a7a960e6ff971d7e5f13ecc35332d0bbe75e6b9c598277457eb919157162',CAST('["library",{"part_tokens":8000}]' AS BLOB));
INSERT INTO run_blobs VALUES('20270107-535b05a9','sources  1799343536259239610','4e52a7a960e6ff971d7e5f13ecc35332d0bbe75e6b9c598277457eb919157162');
INSERT INTO memories VALUES(1,'babyagi','15952d6757b21da3','20270107-535b05a9','task-1','Do both','First','Stored result of First.','[]',0.0,0,1799343536.28382);
