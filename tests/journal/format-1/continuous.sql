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
INSERT INTO runs VALUES('20270107-f1af98f9','objective','Watch the bridges','{"in_code":false,"settings":{"objective":["Watch the bridges","an argument"],"initial_task":["Develop a task list","an argument"],"table_name":["babyagi","an argument"],"continuous":[true,"an argument"],"every":[0.0,"an argument"],"model":["fake-1","the environment"]}}','interrupted','',1,'',1799343536.3828614,1799343536.6374671);
INSERT INTO events VALUES('20270107-f1af98f9',1,'{"type":"run_started","scope":"","time":1799343536.3841891,"run":"20270107-f1af98f9","kind":"objective","title":"Watch the bridges","resumed":false}');
INSERT INTO events VALUES('20270107-f1af98f9',2,'{"type":"cycle_started","scope":"","time":1799343536.3993423,"cycle":1,"since":"","question":""}');
INSERT INTO events VALUES('20270107-f1af98f9',3,'{"type":"planning_started","scope":"","time":1799343536.3994255,"number":1,"results":[],"request":null}');
INSERT INTO events VALUES('20270107-f1af98f9',4,'{"type":"brief_set","scope":"","time":1799343536.405097,"brief":{"deliverable":"","requirements":[],"assumptions":[],"questions":[],"only_sites":[],"prefer_sites":[],"exclude_sites":[],"since":"2020-01-01","until":"","save_as":"","recommends":false}}');
INSERT INTO events VALUES('20270107-f1af98f9',5,'{"type":"task_added","scope":"","time":1799343536.4052022,"task":1,"name":"Look up Townash","search":"Townash bridges","after":[],"tools":[],"read":"","parent":null,"by_user":false}');
INSERT INTO events VALUES('20270107-f1af98f9',6,'{"type":"planning_finished","scope":"","time":1799343536.4052365,"number":1,"done":false,"answered":[],"missing":[],"error":"","full":false}');
INSERT INTO events VALUES('20270107-f1af98f9',7,'{"type":"task_started","scope":"","time":1799343536.4052925,"task":1,"name":"Look up Townash"}');
INSERT INTO events VALUES('20270107-f1af98f9',8,'{"type":"tool_called","scope":"task-1/tool","time":1799343536.4055173,"tool":"web_search","arguments":{"query":"Townash bridges"}}');
INSERT INTO events VALUES('20270107-f1af98f9',9,'{"type":"task_finished","scope":"","time":1799343536.419044,"task":1,"result":"No recent page exists.","sources":[],"cost":0.0001908,"computed":[],"foreseen":false}');
INSERT INTO events VALUES('20270107-f1af98f9',10,'{"type":"planning_started","scope":"","time":1799343536.4191124,"number":2,"results":[1],"request":null}');
INSERT INTO events VALUES('20270107-f1af98f9',11,'{"type":"planning_finished","scope":"","time":1799343536.4380727,"number":2,"done":true,"answered":[],"missing":[],"error":"","full":false}');
INSERT INTO events VALUES('20270107-f1af98f9',12,'{"type":"report_written","scope":"","time":1799343536.4390054,"markdown":"**No source could be found or read, so nothing below is backed by one.**\n\nNo recent page exists.\n\n## Notes\n\n- This report is partial: tasks looked for sources and got none.\n","body":"**No source could be found or read, so nothing below is backed by one.**\n\nNo recent page exists.\n\n## Notes\n\n- This report is partial: tasks looked for sources and got none.\n\n","references":[],"stop_reason":"no_sources","next_since":""}');
INSERT INTO events VALUES('20270107-f1af98f9',13,'{"type":"cycle_started","scope":"","time":1799343536.4394152,"cycle":2,"since":"","question":""}');
INSERT INTO events VALUES('20270107-f1af98f9',14,'{"type":"planning_started","scope":"","time":1799343536.439493,"number":3,"results":[],"request":null}');
INSERT INTO events VALUES('20270107-f1af98f9',15,'{"type":"task_added","scope":"","time":1799343536.4448,"task":2,"name":"Read Townash again","search":"","after":[],"tools":[],"read":"http://towns.example:37905/townash","parent":null,"by_user":false}');
INSERT INTO events VALUES('20270107-f1af98f9',16,'{"type":"planning_finished","scope":"","time":1799343536.444842,"number":3,"done":false,"answered":[],"missing":[],"error":"","full":false}');
INSERT INTO events VALUES('20270107-f1af98f9',17,'{"type":"task_started","scope":"","time":1799343536.4448986,"task":2,"name":"Read Townash again"}');
INSERT INTO events VALUES('20270107-f1af98f9',18,'{"type":"tool_called","scope":"task-2/tool","time":1799343536.4452715,"tool":"read_page","arguments":{"url":"http://towns.example:37905/townash"}}');
INSERT INTO events VALUES('20270107-f1af98f9',19,'{"type":"planning_started","scope":"","time":1799343536.451673,"number":4,"results":[2],"request":null}');
INSERT INTO events VALUES('20270107-f1af98f9',20,'{"type":"planning_finished","scope":"","time":1799343536.4596033,"number":4,"done":false,"answered":[],"missing":[],"error":"","full":false}');
INSERT INTO events VALUES('20270107-f1af98f9',21,'{"type":"run_stopped","scope":"","time":1799343536.6372092,"status":"interrupted","reason":"","spend":{"dollars":0.0065482,"tokens":7191,"unpriced_tokens":0,"searches":1,"local_seconds":0}}');
INSERT INTO steps VALUES('20270107-f1af98f9','plan-1/model/call',1799343536.4001484,1799343536.404862,'{"role":"plan","tools":[],"messages":[{"role":"system","content":"Plan work on an objective for workers wh"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Watch th"}]}','{"model":"fake-1","text":"{\"since\": \"2020-01-01\", \"tasks\": [{\"name\": \"Look up Townash\", \"query\": \"Townash bridges\"}]}","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-f1af98f9','task-1/recall',1799343536.4063766,1799343536.4068656,'null','""',NULL);
INSERT INTO steps VALUES('20270107-f1af98f9','task-1/tool',1799343536.4065197,1799343536.4127638,'{"tool":"web_search","arguments":{"query":"Townash bridges"}}','{"tool":"web_search","text":"No hit could be used. Try other words.","artifact":{"shown":[],"search":"dd168f3b90ee673d"},"failed":false}',NULL);
INSERT INTO steps VALUES('20270107-f1af98f9','task-1/model/call',1799343536.4149354,1799343536.4185915,'{"role":"execute","tools":["web_search","read_page","calculate","todo"],"messages":[{"role":"system","content":"Do your one task toward the objective; o"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Watch th"}]}','{"model":"fake-1","text":"No recent page exists.","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-f1af98f9','plan-2/model/call',1799343536.4200747,1799343536.4378588,'{"role":"plan","tools":[],"messages":[{"role":"system","content":"Steer work on an objective. Tagged text "},{"role":"human","content":"Today is 2027-01-07.\nObjective: Watch th"}]}','{"model":"fake-1","text":"{\"done\": true, \"tasks\": []}","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-f1af98f9','plan-3/model/call',1799343536.4402287,1799343536.4445393,'{"role":"plan","tools":[],"messages":[{"role":"system","content":"Plan work on an objective for workers wh"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Watch th"}]}','{"model":"fake-1","text":"{\"tasks\": [{\"name\": \"Read Townash again\", \"read\": \"http://towns.example:37905/townash\"}]}","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-f1af98f9','task-2/recall',1799343536.448726,1799343536.4495416,'null','"No recent page exists."',NULL);
INSERT INTO steps VALUES('20270107-f1af98f9','task-2/tool',1799343536.4488316,1799343536.45097,'{"tool":"read_page","arguments":{"url":"http://towns.example:37905/townash"}}','{"tool":"read_page","text":"<sources>\nSource: http://towns.example:37905/townash | Townash\nTownash has 11 bridges.\n</sources>\nPart 1 of 1: the end.","artifact":{"shown":[["http://towns.example:37905/townash",0]],"part":"http://towns.example:37905/townash 1"},"failed":false}',NULL);
INSERT INTO steps VALUES('20270107-f1af98f9','task-2/model/call',1799343536.452065,NULL,'{"role":"execute","tools":["web_search","read_page","calculate","todo"],"messages":[{"role":"system","content":"Do your one task toward the objective; o"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Watch th"}]}',NULL,NULL);
INSERT INTO steps VALUES('20270107-f1af98f9','plan-4/model/call',1799343536.4546099,1799343536.4594104,'{"role":"plan","tools":[],"messages":[{"role":"system","content":"Steer work on an objective. Tagged text "},{"role":"human","content":"Today is 2027-01-07.\nObjective: Watch th"}]}','{"model":"fake-1","text":"{\"tasks\": []}","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO charges VALUES('a4aebb87f0d9d925','20270107-f1af98f9','plan-1/model/call',1799343536.4002507,0.0002504,557,0,0,0.0);
INSERT INTO charges VALUES('2064705850962b87','20270107-f1af98f9','',1799343536.4067976,0.0,0,0,1,0.0);
INSERT INTO charges VALUES('c32aafa247bac16b','20270107-f1af98f9','task-1/model/call',1799343536.4150364,0.0001908,459,0,0,0.0);
INSERT INTO charges VALUES('f448c104a4de964e','20270107-f1af98f9','plan-2/model/call',1799343536.4202716,0.00014,329,0,0,0.0);
INSERT INTO charges VALUES('9c558565be027851','20270107-f1af98f9','plan-3/model/call',1799343536.44031,0.0002504,557,0,0,0.0);
INSERT INTO charges VALUES('c270b37fd846ec73','20270107-f1af98f9','task-2/model/call',1799343536.4521425,0.0055664,4916,0,0,0.0);
INSERT INTO charges VALUES('562f91a14ad2bb3e','20270107-f1af98f9','plan-4/model/call',1799343536.4546924,0.00015,363,0,0,0.0);
INSERT INTO charges VALUES('b0e7f80ce254fe70','20270107-f1af98f9','',1799343536.4714992,2e-07,10,0,0,0.0);
INSERT INTO inbox VALUES(1,'20270107-f1af98f9','stop','{}');
INSERT INTO blobs VALUES('4e52a7a960e6ff971d7e5f13ecc35332d0bbe75e6b9c598277457eb919157162',CAST('["library",{"part_tokens":8000}]' AS BLOB));
INSERT INTO blobs VALUES('8f9e37fdd041964b61707fbe96369817a6c5d29fc6f880809a23ef6818b4e761',CAST('["library",{"looked":"web"}]' AS BLOB));
INSERT INTO blobs VALUES('2949426f0dca52d3003f507c1433caa04c9df16d8d9da882bc6fff8c5eb12103',CAST('["library",{"query":"0853767e5ea82aad","hits":[{"address":"http://towns.example:37905/townash","title":"Townash","snippet":"A town.","date":"","publisher":"","direct":false}]}]' AS BLOB));
INSERT INTO blobs VALUES('f32ad7382354b63e7b56858d8c74994c7b60ba016f1ba63d34c9f65a1acdcb89',CAST('{"address":"http://towns.example:37905/townash","passages":[{"text":"Townash had 2 bridges.","heading":"","page":null}],"title":"Townash","publisher":"","date":"1999-01-01","links":[],"gaps":[],"image":""}' AS BLOB));
INSERT INTO blobs VALUES('7e6fce972edb994783f15fabca6d4e054272da21ccff2d5d57949410ff453c8f',CAST('["pages",{"saved":"f32ad7382354b63e7b56858d8c74994c7b60ba016f1ba63d34c9f65a1acdcb89","addresses":["http://towns.example:37905/townash","http://towns.example:37905/townash"]}]' AS BLOB));
INSERT INTO blobs VALUES('911a0d6c98f3d75c791db36260ef9686441dc6062dc5f4609f23ee3c176b66e8',CAST('["library",{"rejected":"towns.example:37905/townash"}]' AS BLOB));
INSERT INTO blobs VALUES('a594ac9ec702c7e7359304433449cd827faf263fdb8dbb5a7481d65cbb6f1005',CAST('["library",{"refresh":true}]' AS BLOB));
INSERT INTO blobs VALUES('be2e0081fcb92770cfad569902b7430308533f1e73dc4a81c85dbb0f610a8c05',CAST('["pages",{"refresh":true}]' AS BLOB));
INSERT INTO blobs VALUES('f527907d63f07cd5388aa09a3c51ed0fe4bfbcfe6767d8b6bf2afb27819b17c8',CAST('{"address":"http://towns.example:37905/townash","passages":[{"text":"Townash has 11 bridges.","heading":"","page":null}],"title":"Townash","publisher":"","date":"","links":[],"gaps":[],"image":""}' AS BLOB));
INSERT INTO blobs VALUES('b751e18c53e6252e0a1ec91ce088e9e7c9b6ea896fb27d44dbed1451d7637b32',CAST('["pages",{"saved":"f527907d63f07cd5388aa09a3c51ed0fe4bfbcfe6767d8b6bf2afb27819b17c8","addresses":["http://towns.example:37905/townash","http://towns.example:37905/townash"]}]' AS BLOB));
INSERT INTO blobs VALUES('41cd5219da35ad5dc26bc7f0a102a84e06cf6666990302f4e651eba3c564a041',CAST('["library",{"admitted":"towns.example:37905/townash"}]' AS BLOB));
INSERT INTO blobs VALUES('6c33eea243e853e849b00b6cb353d6dc4fdece7b4d9cf1ca77c56ea576cc5154',CAST('["library",{"shown":{},"offered":[]}]' AS BLOB));
INSERT INTO run_blobs VALUES('20270107-f1af98f9','sources  1799343536388351919','4e52a7a960e6ff971d7e5f13ecc35332d0bbe75e6b9c598277457eb919157162');
INSERT INTO run_blobs VALUES('20270107-f1af98f9','sources  1799343536388351920','8f9e37fdd041964b61707fbe96369817a6c5d29fc6f880809a23ef6818b4e761');
INSERT INTO run_blobs VALUES('20270107-f1af98f9','sources  1799343536388351921','2949426f0dca52d3003f507c1433caa04c9df16d8d9da882bc6fff8c5eb12103');
INSERT INTO run_blobs VALUES('20270107-f1af98f9','f32ad7382354b63e7b56858d8c74994c7b60ba016f1ba63d34c9f65a1acdcb89','f32ad7382354b63e7b56858d8c74994c7b60ba016f1ba63d34c9f65a1acdcb89');
INSERT INTO run_blobs VALUES('20270107-f1af98f9','sources  1799343536388351922','7e6fce972edb994783f15fabca6d4e054272da21ccff2d5d57949410ff453c8f');
INSERT INTO run_blobs VALUES('20270107-f1af98f9','sources  1799343536388351923','911a0d6c98f3d75c791db36260ef9686441dc6062dc5f4609f23ee3c176b66e8');
INSERT INTO run_blobs VALUES('20270107-f1af98f9','sources  1799343536388351924','a594ac9ec702c7e7359304433449cd827faf263fdb8dbb5a7481d65cbb6f1005');
INSERT INTO run_blobs VALUES('20270107-f1af98f9','sources  1799343536388351925','be2e0081fcb92770cfad569902b7430308533f1e73dc4a81c85dbb0f610a8c05');
INSERT INTO run_blobs VALUES('20270107-f1af98f9','f527907d63f07cd5388aa09a3c51ed0fe4bfbcfe6767d8b6bf2afb27819b17c8','f527907d63f07cd5388aa09a3c51ed0fe4bfbcfe6767d8b6bf2afb27819b17c8');
INSERT INTO run_blobs VALUES('20270107-f1af98f9','sources  1799343536388351926','b751e18c53e6252e0a1ec91ce088e9e7c9b6ea896fb27d44dbed1451d7637b32');
INSERT INTO run_blobs VALUES('20270107-f1af98f9','sources  1799343536388351927','41cd5219da35ad5dc26bc7f0a102a84e06cf6666990302f4e651eba3c564a041');
INSERT INTO run_blobs VALUES('20270107-f1af98f9','sources  1799343536388351928','6c33eea243e853e849b00b6cb353d6dc4fdece7b4d9cf1ca77c56ea576cc5154');
INSERT INTO memories VALUES(1,'babyagi','8bde2eff5e0fc896','20270107-f1af98f9','task-1','Watch the bridges','Look up Townash','No recent page exists.','[]',0.0001908,0,1799343536.4188898);
INSERT INTO vectors VALUES(1,1,'text-embedding-3-small',X'54a0ae3954a0ae393ab4aa3e54a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae393ab4aa3e3ab4aa3e54a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae393ab4aa3e54a0ae39669e2a3f54a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae3954a0ae393ab4aa3e54a0ae39');
