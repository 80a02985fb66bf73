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
INSERT INTO runs VALUES('20270107-cce8fa0d','objective','Count the bridges, as http://towns.example:34429/townash does','{"in_code":false,"settings":{"objective":["Count the bridges, as http://towns.example:34429/townash does","an argument"],"initial_task":["Develop a task list","an argument"],"table_name":["babyagi","an argument"],"files":[["/sample-directory/cedar.txt"],"an argument"],"sites":[["towns.example","-ads.example"],"an argument"],"workers":[1,"an argument"],"model":["fake-1","the environment"]}}','interrupted','',2,'',1799343533.4937398,1799343534.0086837);
INSERT INTO events VALUES('20270107-cce8fa0d',1,'{"type":"run_started","scope":"","time":1799343533.4954438,"run":"20270107-cce8fa0d","kind":"objective","title":"Count the bridges, as http://towns.example:34429/townash does","resumed":false}');
INSERT INTO events VALUES('20270107-cce8fa0d',2,'{"type":"made_private","scope":"","time":1799343533.5015838}');
INSERT INTO events VALUES('20270107-cce8fa0d',3,'{"type":"cycle_started","scope":"","time":1799343533.648945,"cycle":1,"since":"","question":""}');
INSERT INTO events VALUES('20270107-cce8fa0d',4,'{"type":"planning_started","scope":"","time":1799343533.649079,"number":1,"results":[],"request":null}');
INSERT INTO events VALUES('20270107-cce8fa0d',5,'{"type":"task_added","scope":"","time":1799343533.6559434,"task":1,"name":"Read the file","search":"Towncedar bridges","after":[],"tools":[],"read":"","parent":null,"by_user":false}');
INSERT INTO events VALUES('20270107-cce8fa0d',6,'{"type":"task_added","scope":"","time":1799343533.656727,"task":2,"name":"Look up Townash","search":"web: Townash bridges","after":[],"tools":[],"read":"","parent":null,"by_user":false}');
INSERT INTO events VALUES('20270107-cce8fa0d',7,'{"type":"task_added","scope":"","time":1799343533.658778,"task":3,"name":"Look up Townbirch","search":"web: Townbirch bridges","after":[],"tools":[],"read":"","parent":null,"by_user":false}');
INSERT INTO events VALUES('20270107-cce8fa0d',8,'{"type":"planning_finished","scope":"","time":1799343533.6588204,"number":1,"done":false,"answered":[],"missing":[],"error":"","full":false}');
INSERT INTO events VALUES('20270107-cce8fa0d',9,'{"type":"tasks_ordered","scope":"","time":1799343533.663498,"tasks":[1,2,3]}');
INSERT INTO events VALUES('20270107-cce8fa0d',10,'{"type":"task_started","scope":"","time":1799343533.6635623,"task":1,"name":"Read the file"}');
INSERT INTO events VALUES('20270107-cce8fa0d',11,'{"type":"tool_called","scope":"task-1/tool","time":1799343533.66379,"tool":"search_files","arguments":{"query":"Towncedar bridges"}}');
INSERT INTO events VALUES('20270107-cce8fa0d',12,'{"type":"task_finished","scope":"","time":1799343533.6750207,"task":1,"result":"Towncedar has 13 bridges. (file:cedar.txt)","sources":["file:cedar.txt"],"cost":0.00023359999999999999,"computed":[],"foreseen":false}');
INSERT INTO events VALUES('20270107-cce8fa0d',13,'{"type":"planning_started","scope":"","time":1799343533.6750963,"number":2,"results":[1],"request":null}');
INSERT INTO events VALUES('20270107-cce8fa0d',14,'{"type":"planning_finished","scope":"","time":1799343533.6965992,"number":2,"done":false,"answered":[],"missing":[],"error":"","full":false}');
INSERT INTO events VALUES('20270107-cce8fa0d',15,'{"type":"task_started","scope":"","time":1799343533.6966813,"task":2,"name":"Look up Townash"}');
INSERT INTO events VALUES('20270107-cce8fa0d',16,'{"type":"tool_called","scope":"task-2/tool","time":1799343533.6969182,"tool":"web_search","arguments":{"query":"Townash bridges"}}');
INSERT INTO events VALUES('20270107-cce8fa0d',17,'{"type":"task_finished","scope":"","time":1799343533.7103527,"task":2,"result":"Townash has 11 bridges. (http://towns.example:34429/townash)","sources":["http://towns.example:34429/townash"],"cost":0.0002548,"computed":[],"foreseen":false}');
INSERT INTO events VALUES('20270107-cce8fa0d',18,'{"type":"planning_started","scope":"","time":1799343533.7104049,"number":3,"results":[2],"request":null}');
INSERT INTO events VALUES('20270107-cce8fa0d',19,'{"type":"planning_finished","scope":"","time":1799343533.7148135,"number":3,"done":false,"answered":[],"missing":[],"error":"","full":false}');
INSERT INTO events VALUES('20270107-cce8fa0d',20,'{"type":"task_started","scope":"","time":1799343533.7149909,"task":3,"name":"Look up Townbirch"}');
INSERT INTO events VALUES('20270107-cce8fa0d',21,'{"type":"tool_called","scope":"task-3/tool","time":1799343533.7151911,"tool":"web_search","arguments":{"query":"Townbirch bridges"}}');
INSERT INTO events VALUES('20270107-cce8fa0d',22,'{"type":"run_stopped","scope":"","time":1799343533.7480962,"status":"interrupted","reason":"","spend":{"dollars":0.0069687,"tokens":8182,"unpriced_tokens":0,"searches":2,"local_seconds":0}}');
INSERT INTO events VALUES('20270107-cce8fa0d',23,'{"type":"run_started","scope":"","time":1799343533.7555506,"run":"20270107-cce8fa0d","kind":"objective","title":"Count the bridges, as http://towns.example:34429/townash does","resumed":true}');
INSERT INTO events VALUES('20270107-cce8fa0d',24,'{"type":"task_reopened","scope":"","time":1799343533.7753856,"task":3}');
INSERT INTO events VALUES('20270107-cce8fa0d',25,'{"type":"task_started","scope":"","time":1799343533.7754607,"task":3,"name":"Look up Townbirch"}');
INSERT INTO events VALUES('20270107-cce8fa0d',26,'{"type":"run_stopped","scope":"","time":1799343534.0083528,"status":"interrupted","reason":"","spend":{"dollars":0.012712300000000001,"tokens":13541,"unpriced_tokens":0,"searches":2,"local_seconds":0.0}}');
INSERT INTO steps VALUES('20270107-cce8fa0d','plan-1/model/call',1799343533.6507535,1799343533.6584938,'{"role":"plan","tools":[],"messages":[{"role":"system","content":"Plan work on an objective for workers wh"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Count th"}]}','{"model":"fake-1","text":"{\"tasks\": [{\"name\": \"Read the file\", \"query\": \"Towncedar bridges\"}, {\"name\": \"Look up Townash\", \"query\": \"web: Townash bridges\"}, {\"name\": \"Look up Townbirch\", \"query\": \"web: Townbirch bridges\"}]}","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-cce8fa0d','order-918c7b1214a69dae/model/call',1799343533.6594386,1799343533.6633363,'{"role":"order","tools":[],"messages":[{"role":"system","content":"Order the tasks by how much they do for "},{"role":"human","content":"Today is 2027-01-07.\nObjective: Count th"}]}','{"model":"fake-1","text":"{\"order\": [1, 2, 3]}","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-cce8fa0d','task-1/recall',1799343533.6652324,1799343533.6657426,'null','""',NULL);
INSERT INTO steps VALUES('20270107-cce8fa0d','task-1/tool',1799343533.6654105,1799343533.6667805,'{"tool":"search_files","arguments":{"query":"Towncedar bridges"}}','{"tool":"search_files","text":"<sources>\nSource: file:cedar.txt\nTowncedar has 13 bridges.\n</sources>","artifact":{"shown":[["file:cedar.txt",0]]},"failed":false}',NULL);
INSERT INTO steps VALUES('20270107-cce8fa0d','task-1/model/call',1799343533.6697667,1799343533.6741195,'{"role":"execute","tools":["web_search","read_page","search_files","calculate","todo"],"messages":[{"role":"system","content":"Do your one task toward the objective; o"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Count th"}]}','{"model":"fake-1","text":"Towncedar has 13 bridges. (file:cedar.txt)","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-cce8fa0d','plan-2/model/call',1799343533.691596,1799343533.696367,'{"role":"plan","tools":[],"messages":[{"role":"system","content":"Steer work on an objective. Tagged text "},{"role":"human","content":"Today is 2027-01-07.\nObjective: Count th"}]}','{"model":"fake-1","text":"{\"tasks\": []}","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-cce8fa0d','task-2/recall',1799343533.697728,1799343533.698119,'null','"Towncedar has 13 bridges. (file:cedar.txt)"',NULL);
INSERT INTO steps VALUES('20270107-cce8fa0d','task-2/tool',1799343533.697832,1799343533.7048361,'{"tool":"web_search","arguments":{"query":"Townash bridges"}}','{"tool":"web_search","text":"<sources>\nSource: http://towns.example:34429/townash | Townash\nThe river freezes in some winters.\nTownash has 11 bridges.\n</sources>","artifact":{"shown":[["http://towns.example:34429/townash",0]],"search":"dd168f3b90ee673d"},"failed":false}',NULL);
INSERT INTO steps VALUES('20270107-cce8fa0d','task-2/model/call',1799343533.705551,1799343533.7098505,'{"role":"execute","tools":["web_search","read_page","search_files","calculate","todo"],"messages":[{"role":"system","content":"Do your one task toward the objective; o"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Count th"}]}','{"model":"fake-1","text":"Townash has 11 bridges. (http://towns.example:34429/townash)","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-cce8fa0d','plan-3/model/call',1799343533.7109942,1799343533.7146363,'{"role":"plan","tools":[],"messages":[{"role":"system","content":"Steer work on an objective. Tagged text "},{"role":"human","content":"Today is 2027-01-07.\nObjective: Count th"}]}','{"model":"fake-1","text":"{\"tasks\": []}","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-cce8fa0d','task-3/recall',1799343533.7158177,1799343533.7162342,'null','"Townash has 11 bridges. (http://towns.example:34429/townash)\nTowncedar has 13 bridges. (file:cedar.txt)"',NULL);
INSERT INTO steps VALUES('20270107-cce8fa0d','task-3/tool',1799343533.715925,1799343533.7217646,'{"tool":"web_search","arguments":{"query":"Townbirch bridges"}}','{"tool":"web_search","text":"<sources>\nSource: http://towns.example:34429/townbirch | Townbirch\nThe river freezes in some winters.\nTownbirch has 12 bridges.\n</sources>","artifact":{"shown":[["http://towns.example:34429/townbirch",0]],"search":"b4235cd33fcdc54f"},"failed":false}',NULL);
INSERT INTO steps VALUES('20270107-cce8fa0d','task-3/model/call',1799343533.7224422,NULL,'{"role":"execute","tools":["web_search","read_page","search_files","calculate","todo"],"messages":[{"role":"system","content":"Do your one task toward the objective; o"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Count th"}]}',NULL,NULL);
INSERT INTO charges VALUES('790bc74bfa083449','20270107-cce8fa0d','plan-1/model/call',1799343533.650872,0.00032439999999999997,661,0,0,0.0);
INSERT INTO charges VALUES('f20ae78513b37167','20270107-cce8fa0d','order-918c7b1214a69dae/model/call',1799343533.6595125,5.3200000000000006e-05,115,0,0,0.0);
INSERT INTO charges VALUES('4d7b13934023feee','20270107-cce8fa0d','task-1/model/call',1799343533.669853,0.00023359999999999999,551,0,0,0.0);
INSERT INTO charges VALUES('0667cbf96acdf4ad','20270107-cce8fa0d','plan-2/model/call',1799343533.691691,0.00017360000000000002,422,0,0,0.0);
INSERT INTO charges VALUES('67acaf8a1dd9634a','20270107-cce8fa0d','',1799343533.6980586,0.0,0,0,1,0.0);
INSERT INTO charges VALUES('9129565b2ae91c5f','20270107-cce8fa0d','task-2/model/call',1799343533.7056918,0.0002548,589,0,0,0.0);
INSERT INTO charges VALUES('0575927dbc0daff1','20270107-cce8fa0d','plan-3/model/call',1799343533.7110682,0.00018480000000000002,450,0,0,0.0);
INSERT INTO charges VALUES('0d386da27ab23955','20270107-cce8fa0d','',1799343533.716037,0.0,0,0,1,0.0);
INSERT INTO charges VALUES('d7f5f6bb9f418663','20270107-cce8fa0d','task-3/model/call',1799343533.7225306,0.005743600000000001,5359,0,0,0.0);
INSERT INTO charges VALUES('fe1da609a89bbd34','20270107-cce8fa0d','',1799343533.7276878,7e-07,35,0,0,0.0);
INSERT INTO charges VALUES('e9e0fd90b9af119f','20270107-cce8fa0d','task-3/model/call',1799343533.7791748,0.005743600000000001,5359,0,0,0.0);
INSERT INTO inbox VALUES(2,'20270107-cce8fa0d','stop','{}');
INSERT INTO blobs VALUES('file-3b61d7f2c6891c04',CAST('{"address":"file:cedar.txt","passages":[{"text":"Towncedar has 13 bridges.","heading":"","page":null}],"title":"","publisher":"","date":"","links":[],"gaps":[],"image":""}' AS BLOB));
INSERT INTO blobs VALUES('file-3b61d7f2c6891c04-outline',CAST('[[[12,null]],[]]' AS BLOB));
INSERT INTO blobs VALUES('e22eadb009516f83a5a27ccc4546c9dc7b81a994dd6e7e69c48ee1ddcec7688f',CAST('["files",{"file:cedar.txt":"file-3b61d7f2c6891c04"}]' AS BLOB));
INSERT INTO blobs VALUES('4e52a7a960e6ff971d7e5f13ecc35332d0bbe75e6b9c598277457eb919157162',CAST('["library",{"part_tokens":8000}]' AS BLOB));
INSERT INTO blobs VALUES('632521bd44a9f749957f3935e1c953ab04a9e01715fd75d48cd59e6d4fdfd0eb',CAST('["library",{"given":["http://towns.example:34429/townash"]}]' AS BLOB));
INSERT INTO blobs VALUES('b44b6c83bf06ae95f0446814cddf9b4f57c6578ee6201226e02d7743aff89417',CAST('["library",{"looked":"files"}]' AS BLOB));
INSERT INTO blobs VALUES('a9dfe472d8d183e4957ccf0d79b566b643adeafa1fe3330083179ffa6f7cb375',CAST('["library",{"shown":{"file-3b61d7f2c6891c04":[0]},"offered":[]}]' AS BLOB));
INSERT INTO blobs VALUES('3d73cbe429775eb7cf6c72842acb86a6a2397014ce1bfe08344e76aca98e57b5',CAST('["library",{"query":"76a6474a34237a96","hits":[{"address":"http://towns.example:34429/townash","title":"Townash","snippet":"A town.","date":"","publisher":"","direct":false}]}]' AS BLOB));
INSERT INTO blobs VALUES('aa2c3e1826c3b3ad1481b46681992718f2c3755bea8eb2b677f47fba33ee9b89',CAST('{"address":"http://towns.example:34429/townash","passages":[{"text":"The river freezes in some winters.\nTownash has 11 bridges.","heading":"","page":null}],"title":"Townash","publisher":"","date":"","links":[],"gaps":[],"image":""}' AS BLOB));
INSERT INTO blobs VALUES('ab746809c07f0c73a5b2b03011ee04d7f87d9791cf571df00980cbc94b6f5582',CAST('["pages",{"saved":"aa2c3e1826c3b3ad1481b46681992718f2c3755bea8eb2b677f47fba33ee9b89","addresses":["http://towns.example:34429/townash","http://towns.example:34429/townash"]}]' AS BLOB));
INSERT INTO blobs VALUES('39a02b9a7fca57806bccc16d10aa75174bb90bb17a5dc0605398cb194fc41216',CAST('["library",{"query":"8e205be09e1711d8","hits":[{"address":"http://towns.example:34429/townbirch","title":"Townbirch","snippet":"A town.","date":"","publisher":"","direct":false}]}]' AS BLOB));
INSERT INTO blobs VALUES('6796a688d921715a5aa672d5914c82fce56ba408d0eff790387e4786afb62dc5',CAST('{"address":"http://towns.example:34429/townbirch","passages":[{"text":"The river freezes in some winters.\nTownbirch has 12 bridges.","heading":"","page":null}],"title":"Townbirch","publisher":"","date":"","links":[],"gaps":[],"image":""}' AS BLOB));
INSERT INTO blobs VALUES('89657b49db5bdc2c85649438103d4d10ae2f073bf745859b1c5eac64cb49958e',CAST('["pages",{"saved":"6796a688d921715a5aa672d5914c82fce56ba408d0eff790387e4786afb62dc5","addresses":["http://towns.example:34429/townbirch","http://towns.example:34429/townbirch"]}]' AS BLOB));
INSERT INTO run_blobs VALUES('20270107-cce8fa0d','file-3b61d7f2c6891c04','file-3b61d7f2c6891c04');
INSERT INTO run_blobs VALUES('20270107-cce8fa0d','file-3b61d7f2c6891c04-outline','file-3b61d7f2c6891c04-outline');
INSERT INTO run_blobs VALUES('20270107-cce8fa0d','sources  1799343533500954358','e22eadb009516f83a5a27ccc4546c9dc7b81a994dd6e7e69c48ee1ddcec7688f');
INSERT INTO run_blobs VALUES('20270107-cce8fa0d','sources  1799343533500954359','4e52a7a960e6ff971d7e5f13ecc35332d0bbe75e6b9c598277457eb919157162');
INSERT INTO run_blobs VALUES('20270107-cce8fa0d','sources  1799343533500954360','632521bd44a9f749957f3935e1c953ab04a9e01715fd75d48cd59e6d4fdfd0eb');
INSERT INTO run_blobs VALUES('20270107-cce8fa0d','sources  1799343533500954361','b44b6c83bf06ae95f0446814cddf9b4f57c6578ee6201226e02d7743aff89417');
INSERT INTO run_blobs VALUES('20270107-cce8fa0d','sources  1799343533500954362','a9dfe472d8d183e4957ccf0d79b566b643adeafa1fe3330083179ffa6f7cb375');
INSERT INTO run_blobs VALUES('20270107-cce8fa0d','sources  1799343533500954363','3d73cbe429775eb7cf6c72842acb86a6a2397014ce1bfe08344e76aca98e57b5');
INSERT INTO run_blobs VALUES('20270107-cce8fa0d','aa2c3e1826c3b3ad1481b46681992718f2c3755bea8eb2b677f47fba33ee9b89','aa2c3e1826c3b3ad1481b46681992718f2c3755bea8eb2b677f47fba33ee9b89');
INSERT INTO run_blobs VALUES('20270107-cce8fa0d','sources  1799343533500954364','ab746809c07f0c73a5b2b03011ee04d7f87d9791cf571df00980cbc94b6f5582');
INSERT INTO run_blobs VALUES('20270107-cce8fa0d','sources  1799343533500954365','39a02b9a7fca57806bccc16d10aa75174bb90bb17a5dc0605398cb194fc41216');
INSERT INTO run_blobs VALUES('20270107-cce8fa0d','6796a688d921715a5aa672d5914c82fce56ba408d0eff790387e4786afb62dc5','6796a688d921715a5aa672d5914c82fce56ba408d0eff790387e4786afb62dc5');
INSERT INTO run_blobs VALUES('20270107-cce8fa0d','sources  1799343533500954366','89657b49db5bdc2c85649438103d4d10ae2f073bf745859b1c5eac64cb49958e');
INSERT INTO memories VALUES(1,'babyagi','30ee768c9fb00e9c','20270107-cce8fa0d','task-1','Count the bridges, as http://towns.example:34429/townash does','Read the file','Towncedar has 13 bridges. (file:cedar.txt)','["file:cedar.txt"]',0.00023359999999999999,1,1799343533.6748605);
INSERT INTO memories VALUES(2,'babyagi','30ee768c9fb00e9c','20270107-cce8fa0d','task-2','Count the bridges, as http://towns.example:34429/townash does','Look up Townash','Townash has 11 bridges. (http://towns.example:34429/townash)','["http://towns.example:34429/townash"]',0.0002548,1,1799343533.7102294);
INSERT INTO vectors VALUES(1,2,'text-embedding-3-small',X'98fc763998fc76396b70713e98fc763998fc763998fc763998fc763998fc76396b70713e98fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc76396b70713e98fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc76396b70713e98fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc76396b70713e98fc763998fc763998fc763971f5343f98fc76396b70713e98fc76396b70713e98fc763998fc763998fc763998fc76396b70713e98fc763998fc763998fc763998fc763998fc76396b70713e98fc763998fc7639');
INSERT INTO vectors VALUES(2,1,'text-embedding-3-small',X'f8389739f8389739f8389739f8389739f838973971d3933ef8389739f8389739f838973971d3933ef8389739f8389739f8389739f8389739f8389739f83897398ac0133f71d3933ef8389739f8389739f8389739f8389739f8389739f8389739f8389739f8389739f838973971d3933ef8389739f8389739f8389739f8389739f8389739f8389739f8389739f8389739f8389739f838973971d3933e71d3933ef8389739f838973971d3933ef8389739f8389739f8389739f8389739f8389739f8389739f8389739f8389739f8389739f8389739f8389739f8389739f8389739f8389739f8389739f838973971d3933ef8389739f8389739f8389739f8389739');
