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
INSERT INTO runs VALUES('20270107-f1b5662d','flow','towns: Townash','{"flow":"towns","definitions":{"clients":{},"flows":{"towns":{"memory":{"town":""},"steps":[{"function":"remember_town"},{"name":"code","prompt":"Give the code of {{ town }}.","validate":[{"regex":"^\\d+$"}]},{"name":"research","objective":"Count the bridges of {{ town }}."},{"function":"publish_text"},{"prompt":"Summarise {{ code }}: {{ research }}"}]}}},"withheld":{},"inputs":[{"text":"Townash"}],"each":false,"in_code":true,"settings":{"objective":[null,"an argument"],"initial_task":["Develop a task list","an argument"],"table_name":["babyagi","an argument"],"model":["fake-1","the environment"]}}','failed','Flow towns failed in step 5: fake-1 rejected the request (Refused).',1,'',1799343534.0270717,1799343534.14134);
INSERT INTO events VALUES('20270107-f1b5662d',1,'{"type":"run_started","scope":"","time":1799343534.028643,"run":"20270107-f1b5662d","kind":"flow","title":"towns: Townash","resumed":false}');
INSERT INTO events VALUES('20270107-f1b5662d',2,'{"type":"notice","scope":"step-2","time":1799343534.0417802,"text":"Flow towns tries step 2 (code) again: it does not match the regular expression ^\\d+$"}');
INSERT INTO events VALUES('20270107-f1b5662d',3,'{"type":"cycle_started","scope":"step-3/try/objective","time":1799343534.0569956,"cycle":1,"since":"","question":""}');
INSERT INTO events VALUES('20270107-f1b5662d',4,'{"type":"planning_started","scope":"step-3/try/objective","time":1799343534.057081,"number":1,"results":[],"request":null}');
INSERT INTO events VALUES('20270107-f1b5662d',5,'{"type":"task_added","scope":"step-3/try/objective","time":1799343534.061537,"task":1,"name":"Look up Townash","search":"Townash bridges","after":[],"tools":[],"read":"","parent":null,"by_user":false}');
INSERT INTO events VALUES('20270107-f1b5662d',6,'{"type":"planning_finished","scope":"step-3/try/objective","time":1799343534.0615807,"number":1,"done":false,"answered":[],"missing":[],"error":"","full":false}');
INSERT INTO events VALUES('20270107-f1b5662d',7,'{"type":"task_started","scope":"step-3/try/objective","time":1799343534.0616379,"task":1,"name":"Look up Townash"}');
INSERT INTO events VALUES('20270107-f1b5662d',8,'{"type":"tool_called","scope":"step-3/try/objective/task-1/tool","time":1799343534.0618584,"tool":"web_search","arguments":{"query":"Townash bridges"}}');
INSERT INTO events VALUES('20270107-f1b5662d',9,'{"type":"planning_started","scope":"step-3/try/objective","time":1799343534.0715435,"number":2,"results":[1],"request":null}');
INSERT INTO events VALUES('20270107-f1b5662d',10,'{"type":"planning_finished","scope":"step-3/try/objective","time":1799343534.0791852,"number":2,"done":false,"answered":[],"missing":[],"error":"fake-1 rejected the request (Refused).","full":false}');
INSERT INTO events VALUES('20270107-f1b5662d',11,'{"type":"task_finished","scope":"step-3/try/objective","time":1799343534.079541,"task":1,"result":"Townash has 11 bridges. (http://towns.example:33799/townash)","sources":["http://towns.example:33799/townash"],"cost":0.0002176,"computed":[],"foreseen":true}');
INSERT INTO events VALUES('20270107-f1b5662d',12,'{"type":"report_written","scope":"step-3/try/objective","time":1799343534.0810573,"markdown":"Townash has 11 bridges. [1]\n\n## Notes\n\n- This report is partial: further tasks could not be planned. fake-1 rejected the request (Refused).\n\n## Sources\n\n- [1] Townash <http://towns.example:33799/townash>\n  “Townash has 11 bridges.”\n\nChecked in code: every source listed was retrieved; 1 number or quotation was looked up in the sources cited (all found). Uncited statements, and whether a source means what is claimed, were not checked.\n","body":"Townash has 11 bridges. [1]\n\n## Notes\n\n- This report is partial: further tasks could not be planned. fake-1 rejected the request (Refused).\n\nChecked in code: every source listed was retrieved; 1 number or quotation was looked up in the sources cited (all found). Uncited statements, and whether a source means what is claimed, were not checked.\n","references":[{"number":1,"address":"http://towns.example:33799/townash","title":"Townash","publisher":"","date":"","passages":[{"text":"The river freezes in some winters.\nTownash has 11 bridges.","page":null}]}],"stop_reason":"planning_failed","next_since":""}');
INSERT INTO events VALUES('20270107-f1b5662d',13,'{"type":"objective_fell_short","scope":"step-3/try/objective","time":1799343534.1362598,"reason":"the report on ''Count the bridges of Townash.'' is partial (planning failed)"}');
INSERT INTO events VALUES('20270107-f1b5662d',14,'{"type":"run_stopped","scope":"","time":1799343534.1409333,"status":"failed","reason":"Flow towns failed in step 5: fake-1 rejected the request (Refused).","spend":{"dollars":0.0004952,"tokens":1137,"unpriced_tokens":0,"searches":1,"local_seconds":0}}');
INSERT INTO steps VALUES('20270107-f1b5662d','step-1/try',1799343534.0351443,1799343534.0357354,'null','{"value":"Townash","context":{"text":"Townash","memory":{"town":"Townash"}}}',NULL);
INSERT INTO steps VALUES('20270107-f1b5662d','step-1/try/function',1799343534.0353427,1799343534.0355127,'null','{"value":"Townash","context":{"text":"Townash","memory":{"town":"Townash"}}}',NULL);
INSERT INTO steps VALUES('20270107-f1b5662d','step-2/try',1799343534.0369284,1799343534.0416782,'null','{"value":"Not a number.","effects":[],"reason":"it does not match the regular expression ^\\d+$"}',NULL);
INSERT INTO steps VALUES('20270107-f1b5662d','step-2/try/model/call',1799343534.0370255,1799343534.041486,'{"role":"execute","tools":[],"messages":[{"role":"human","content":"Give the code of Townash."}]}','{"model":"fake-1","text":"Not a number.","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-f1b5662d','step-2/try~2',1799343534.042319,1799343534.0455704,'null','{"value":"4711","effects":[]}',NULL);
INSERT INTO steps VALUES('20270107-f1b5662d','step-2/try~2/model/call',1799343534.0423641,1799343534.0453918,'{"role":"execute","tools":[],"messages":[{"role":"human","content":"Give the code of Townash.\n\nAn earlier an"}]}','{"model":"fake-1","text":"4711","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-f1b5662d','step-3/try',1799343534.0513055,1799343534.1365333,'null','{"value":"Townash has 11 bridges. [1]\n\n## Notes\n\n- This report is partial: further tasks could not be planned. fake-1 rejected the request (Refused).\n\n## Sources\n\n- [1] Townash <http://towns.example:33799/townash>\n  “Townash has 11 bridges.”\n\nChecked in code: every source listed was retrieved; 1 number or quotation was looked up in the sources cited (all found). Uncited statements, and whether a source means what is claimed, were not checked."}',NULL);
INSERT INTO steps VALUES('20270107-f1b5662d','step-3/try/objective/plan-1/model/call',1799343534.0579824,1799343534.0612938,'{"role":"plan","tools":[],"messages":[{"role":"system","content":"Plan work on an objective for workers wh"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Count th"}]}','{"model":"fake-1","text":"{\"tasks\": [{\"name\": \"Look up Townash\", \"query\": \"Townash bridges\"}]}","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-f1b5662d','step-3/try/objective/task-1/recall',1799343534.0627065,1799343534.0631852,'null','""',NULL);
INSERT INTO steps VALUES('20270107-f1b5662d','step-3/try/objective/task-1/tool',1799343534.06286,1799343534.0693712,'{"tool":"web_search","arguments":{"query":"Townash bridges"}}','{"tool":"web_search","text":"<sources>\nSource: http://towns.example:33799/townash | Townash\nThe river freezes in some winters.\nTownash has 11 bridges.\n</sources>","artifact":{"shown":[["http://towns.example:33799/townash",0]],"search":"dd168f3b90ee673d"},"failed":false}',NULL);
INSERT INTO steps VALUES('20270107-f1b5662d','step-3/try/objective/task-1/model/call',1799343534.0719655,1799343534.0776935,'{"role":"execute","tools":["web_search","read_page","calculate","todo"],"messages":[{"role":"system","content":"Do your one task toward the objective; o"},{"role":"human","content":"Today is 2027-01-07.\nObjective: Count th"}]}','{"model":"fake-1","text":"Townash has 11 bridges. (http://towns.example:33799/townash)","calls":[],"cut":false,"echo":{}}',NULL);
INSERT INTO steps VALUES('20270107-f1b5662d','step-3/try/objective/plan-2/model/call',1799343534.0739896,1799343534.0812724,'{"role":"plan","tools":[],"messages":[{"role":"system","content":"Steer work on an objective. Tagged text "},{"role":"human","content":"Today is 2027-01-07.\nObjective: Count th"}]}',NULL,'fake-1 rejected the request (Refused).');
INSERT INTO steps VALUES('20270107-f1b5662d','step-4/try',1799343534.1370199,1799343534.137481,'null','{"value":"Townash has 11 bridges. [1]\n\n## Notes\n\n- This report is partial: further tasks could not be planned. fake-1 rejected the request (Refused).\n\n## Sources\n\n- [1] Townash <http://towns.example:33799/townash>\n  “Townash has 11 bridges.”\n\nChecked in code: every source listed was retrieved; 1 number or quotation was looked up in the sources cited (all found). Uncited statements, and whether a source means what is claimed, were not checked."}',NULL);
INSERT INTO steps VALUES('20270107-f1b5662d','step-4/try/function',1799343534.1371424,1799343534.1373138,'null','{"value":"Townash has 11 bridges. [1]\n\n## Notes\n\n- This report is partial: further tasks could not be planned. fake-1 rejected the request (Refused).\n\n## Sources\n\n- [1] Townash <http://towns.example:33799/townash>\n  “Townash has 11 bridges.”\n\nChecked in code: every source listed was retrieved; 1 number or quotation was looked up in the sources cited (all found). Uncited statements, and whether a source means what is claimed, were not checked."}',NULL);
INSERT INTO steps VALUES('20270107-f1b5662d','step-5/try',1799343534.1380363,1799343534.1411924,'null',NULL,'fake-1 rejected the request (Refused).');
INSERT INTO steps VALUES('20270107-f1b5662d','step-5/try/model/call',1799343534.1381075,1799343534.1411364,'{"role":"execute","tools":[],"messages":[{"role":"human","content":"Summarise 4711: Townash has 11 bridges. "}]}',NULL,'fake-1 rejected the request (Refused).');
INSERT INTO charges VALUES('0e7c911a20e04443','20270107-f1b5662d','step-2/try/model/call',1799343534.037086,1e-05,13,0,0,0.0);
INSERT INTO charges VALUES('85b6794d7b3c1287','20270107-f1b5662d','step-2/try~2/model/call',1799343534.0424159,2.36e-05,53,0,0,0.0);
INSERT INTO charges VALUES('0a7883e9660f571d','20270107-f1b5662d','step-3/try/objective/plan-1/model/call',1799343534.0580454,0.0002436,555,0,0,0.0);
INSERT INTO charges VALUES('2ca224ac250a4132','20270107-f1b5662d','step-3/try/objective',1799343534.063126,0.0,0,0,1,0.0);
INSERT INTO charges VALUES('d7b935493a35dd57','20270107-f1b5662d','step-3/try/objective/task-1/model/call',1799343534.0721045,0.0002176,496,0,0,0.0);
INSERT INTO charges VALUES('2a0b5f470a646727','20270107-f1b5662d','step-3/try/objective/plan-2/model/call',1799343534.0762632,0.0,0,0,0,0.0);
INSERT INTO charges VALUES('68e51e6c7f33fa3c','20270107-f1b5662d','step-3/try/objective',1799343534.122777,4e-07,20,0,0,0.0);
INSERT INTO charges VALUES('8f63b47e6c2f6034','20270107-f1b5662d','step-5/try/model/call',1799343534.1381688,0.0,0,0,0,0.0);
INSERT INTO blobs VALUES('4e52a7a960e6ff971d7e5f13ecc35332d0bbe75e6b9c598277457eb919157162',CAST('["library",{"part_tokens":8000}]' AS BLOB));
INSERT INTO blobs VALUES('8f9e37fdd041964b61707fbe96369817a6c5d29fc6f880809a23ef6818b4e761',CAST('["library",{"looked":"web"}]' AS BLOB));
INSERT INTO blobs VALUES('27daee307fedaca5c5735a4f0ad5878895e8cb1d7ea4bc14ee3b45b84cd9b15a',CAST('["library",{"query":"ceeaaaf3ae35866e","hits":[{"address":"http://towns.example:33799/townash","title":"Townash","snippet":"A town.","date":"","publisher":"","direct":false}]}]' AS BLOB));
INSERT INTO blobs VALUES('6dc3e7da9113884f7794fe901d8648d76b6e9ac51bf735e079c23b0b82c30981',CAST('{"address":"http://towns.example:33799/townash","passages":[{"text":"The river freezes in some winters.\nTownash has 11 bridges.","heading":"","page":null}],"title":"Townash","publisher":"","date":"","links":[],"gaps":[],"image":""}' AS BLOB));
INSERT INTO blobs VALUES('9fdda97c0b9284a4f979394d72ab5cbe94889cccccf0c6c6b91eb6dbd1311a07',CAST('["pages",{"saved":"6dc3e7da9113884f7794fe901d8648d76b6e9ac51bf735e079c23b0b82c30981","addresses":["http://towns.example:33799/townash","http://towns.example:33799/townash"]}]' AS BLOB));
INSERT INTO blobs VALUES('6c33eea243e853e849b00b6cb353d6dc4fdece7b4d9cf1ca77c56ea576cc5154',CAST('["library",{"shown":{},"offered":[]}]' AS BLOB));
INSERT INTO run_blobs VALUES('20270107-f1b5662d','sources step-3/try/objective 1799343534046048329','4e52a7a960e6ff971d7e5f13ecc35332d0bbe75e6b9c598277457eb919157162');
INSERT INTO run_blobs VALUES('20270107-f1b5662d','sources step-3/try/objective 1799343534046048330','8f9e37fdd041964b61707fbe96369817a6c5d29fc6f880809a23ef6818b4e761');
INSERT INTO run_blobs VALUES('20270107-f1b5662d','sources step-3/try/objective 1799343534046048331','27daee307fedaca5c5735a4f0ad5878895e8cb1d7ea4bc14ee3b45b84cd9b15a');
INSERT INTO run_blobs VALUES('20270107-f1b5662d','6dc3e7da9113884f7794fe901d8648d76b6e9ac51bf735e079c23b0b82c30981','6dc3e7da9113884f7794fe901d8648d76b6e9ac51bf735e079c23b0b82c30981');
INSERT INTO run_blobs VALUES('20270107-f1b5662d','sources step-3/try/objective 1799343534046048332','9fdda97c0b9284a4f979394d72ab5cbe94889cccccf0c6c6b91eb6dbd1311a07');
INSERT INTO run_blobs VALUES('20270107-f1b5662d','sources step-3/try/objective 1799343534046048333','6c33eea243e853e849b00b6cb353d6dc4fdece7b4d9cf1ca77c56ea576cc5154');
INSERT INTO memories VALUES(1,'babyagi','73faad0b57affb49','20270107-f1b5662d','step-3/try/objectivetask-1','Count the bridges of Townash.','Look up Townash','Townash has 11 bridges. (http://towns.example:33799/townash)','["http://towns.example:33799/townash"]',0.0002176,0,1799343534.0793421);
INSERT INTO vectors VALUES(1,1,'text-embedding-3-small',X'98fc763998fc76396b70713e98fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc76396b70713e98fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc763998fc76396b70713e98fc763998fc763998fc76396b70713e98fc763998fc763998fc763998fc763998fc763998fc76396b70713e98fc763998fc763998fc763971f5343f98fc76396b70713e98fc76396b70713e98fc763998fc763998fc763998fc76396b70713e98fc763998fc763998fc763998fc763998fc76396b70713e98fc763998fc7639');
