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
INSERT INTO runs VALUES('20270107-5dcc22f0','assistant','Assistant','{"setup":{"commands":[{"name":"find","description":"A command.","arguments":[{"name":"person","type":"string","description":"","required":true}],"returns":"object","cost":0.0,"triggers":[]},{"name":"send","description":"A command.","arguments":[{"name":"to","type":"string","description":"","required":true},{"name":"text","type":"string","description":"","required":true}],"returns":"void","cost":0.0,"triggers":[]}],"server_commands":["now","convert_time","calculate","translate","edit_text","write_code","search","start_objective"],"time_zone":"UTC","instructions":""},"settings":{"objective":[null,"an argument"],"initial_task":["Develop a task list","an argument"],"table_name":["babyagi","an argument"],"model":["fake-1","the environment"]}}','finished','waiting for the client, at send',3,'',1799343534.423434,1799343534.5247242);
INSERT INTO events VALUES('20270107-5dcc22f0',1,'{"type":"run_started","scope":"","time":1799343534.4254565,"run":"20270107-5dcc22f0","kind":"assistant","title":"Assistant","resumed":false}');
INSERT INTO events VALUES('20270107-5dcc22f0',2,'{"type":"run_stopped","scope":"","time":1799343534.4260962,"status":"finished","reason":"","spend":{"dollars":0,"tokens":0,"unpriced_tokens":0,"searches":0,"local_seconds":0}}');
INSERT INTO events VALUES('20270107-5dcc22f0',3,'{"type":"run_started","scope":"","time":1799343534.4322793,"run":"20270107-5dcc22f0","kind":"assistant","title":"Assistant","resumed":true}');
INSERT INTO events VALUES('20270107-5dcc22f0',4,'{"type":"message_sent","scope":"","time":1799343534.4326055,"text":"Text Ana","images":[]}');
INSERT INTO events VALUES('20270107-5dcc22f0',5,'{"type":"tool_called","scope":"message-1/program","time":1799343534.4752371,"tool":"program","arguments":{"code":"contact = find(\"Ana\")\nsend(contact[\"phone\"], str(calculate(\"6*7\")))\nfinal_answer(contact[\"phone\"])"}}');
INSERT INTO events VALUES('20270107-5dcc22f0',6,'{"type":"tool_called","scope":"message-1/program/3a8135d044d4e09a/tool","time":1799343534.4820313,"tool":"find","arguments":{"person":"Ana"}}');
INSERT INTO events VALUES('20270107-5dcc22f0',7,'{"type":"client_asked","scope":"message-1/program/3a8135d044d4e09a/tool/effect","time":1799343534.4826703,"call":{"id":"29930166335f6cb3","kind":"command","command":"find","arguments":{"person":"Ana"},"returns":"object","details":""}}');
INSERT INTO events VALUES('20270107-5dcc22f0',8,'{"type":"run_stopped","scope":"","time":1799343534.4828851,"status":"finished","reason":"waiting for the client, at find","spend":{"dollars":0.00024880000000000003,"tokens":532,"unpriced_tokens":0,"searches":0,"local_seconds":0}}');
INSERT INTO events VALUES('20270107-5dcc22f0',9,'{"type":"run_started","scope":"","time":1799343534.4903157,"run":"20270107-5dcc22f0","kind":"assistant","title":"Assistant","resumed":true}');
INSERT INTO events VALUES('20270107-5dcc22f0',10,'{"type":"tool_called","scope":"message-1/program","time":1799343534.5145135,"tool":"program","arguments":{"code":"contact = find(\"Ana\")\nsend(contact[\"phone\"], str(calculate(\"6*7\")))\nfinal_answer(contact[\"phone\"])"}}');
INSERT INTO events VALUES('20270107-5dcc22f0',11,'{"type":"tool_called","scope":"message-1/program/3a8135d044d4e09a/tool","time":1799343534.5185564,"tool":"find","arguments":{"person":"Ana"}}');
INSERT INTO events VALUES('20270107-5dcc22f0',12,'{"type":"tool_called","scope":"message-1/program/45a646d93160bac7/tool","time":1799343534.5212467,"tool":"calculate","arguments":{"expression":"6*7"}}');
INSERT INTO events VALUES('20270107-5dcc22f0',13,'{"type":"tool_called","scope":"message-1/program/35790e4ca4ba6fab/tool","time":1799343534.523615,"tool":"send","arguments":{"to":"555","text":"42"}}');
INSERT INTO events VALUES('20270107-5dcc22f0',14,'{"type":"client_asked","scope":"message-1/program/35790e4ca4ba6fab/tool/effect","time":1799343534.5240052,"call":{"id":"31d36dd87df7a11a","kind":"command","command":"send","arguments":{"to":"555","text":"42"},"returns":"void","details":""}}');
INSERT INTO events VALUES('20270107-5dcc22f0',15,'{"type":"run_stopped","scope":"","time":1799343534.5242488,"status":"finished","reason":"waiting for the client, at send","spend":{"dollars":0.00024880000000000003,"tokens":532,"unpriced_tokens":0,"searches":0,"local_seconds":0.0}}');
INSERT INTO steps VALUES('20270107-5dcc22f0','message-1/model/call',1799343534.4565086,1799343534.462508,'{"role":"execute","tools":[],"messages":[{"role":"system","content":"You are a capable, candid assistant. Use"},{"role":"human","content":"Text Ana"}]}','{"model":"fake-1","text":"<program>\ncontact = find(\"Ana\")\nsend(contact[\"phone\"], str(calculate(\"6*7\")))\nfinal_answer(contact[\"phone\"])\n</program>","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-5dcc22f0','message-1/program',1799343534.4629798,1799343534.524612,'{"tool":"program","arguments":{"code":"contact = find(\"Ana\")\nsend(contact[\"phone\"], str(calculate(\"6*7\")))\nfinal_answer(contact[\"phone\"])"}}',NULL,'waiting for the client, at send');
INSERT INTO steps VALUES('20270107-5dcc22f0','message-1/program/clock',1799343534.4755118,1799343534.4755783,'null','1799343534.475307',NULL);
INSERT INTO steps VALUES('20270107-5dcc22f0','message-1/program/3a8135d044d4e09a/tool',1799343534.482966,1799343534.5196285,'{"tool":"find","arguments":{"person":"Ana"}}','{"tool":"find","text":"{\"phone\":\"555\"}","artifact":{"value":{"phone":"555"}},"failed":false}',NULL);
INSERT INTO steps VALUES('20270107-5dcc22f0','message-1/program/3a8135d044d4e09a/tool/effect',1799343534.4831579,1799343534.5195067,'null','{"tool":"find","text":"{\"phone\":\"555\"}","artifact":{"value":{"phone":"555"}},"failed":false}',NULL);
INSERT INTO steps VALUES('20270107-5dcc22f0','message-1/program/45a646d93160bac7/tool',1799343534.5217388,1799343534.5226307,'{"tool":"calculate","arguments":{"expression":"6*7"}}','{"tool":"calculate","text":"6*7 = 42","artifact":{"value":42},"failed":false}',NULL);
INSERT INTO steps VALUES('20270107-5dcc22f0','message-1/program/35790e4ca4ba6fab/tool',1799343534.5241065,1799343534.5245824,'{"tool":"send","arguments":{"to":"555","text":"42"}}',NULL,'waiting for the client, at send');
INSERT INTO steps VALUES('20270107-5dcc22f0','message-1/program/35790e4ca4ba6fab/tool/effect',1799343534.5244205,1799343534.5245488,'null',NULL,'waiting for the client, at send');
INSERT INTO charges VALUES('bc709f23b89f5ac7','20270107-5dcc22f0','message-1/model/call',1799343534.456942,0.00024880000000000003,532,0,0,0.0);
INSERT INTO days VALUES('2027-01-07',0.0002488000000000004);
INSERT INTO inbox VALUES(1,'20270107-5dcc22f0','outcome','{"call":"29930166335f6cb3","outcome":{"value":{"phone":"555"},"error":null}}');
INSERT INTO blobs VALUES('4e52a7a960e6ff971d7e5f13ecc35332d0bbe75e6b9c598277457eb919157162',CAST('["library",{"part_tokens":8000}]' AS BLOB));
INSERT INTO run_blobs VALUES('20270107-5dcc22f0','sources  1799343534437007676','4e52a7a960e6ff971d7e5f13ecc35332d0bbe75e6b9c598277457eb919157162');
