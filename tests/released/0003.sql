-- Written by the release with revision 0003, from three seconds of a made-up lathe.
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO alembic_version VALUES('0003');
CREATE TABLE telemetry (
	id INTEGER NOT NULL, 
	machine TEXT NOT NULL, 
	ts TEXT NOT NULL, 
	received_at TEXT NOT NULL, 
	state TEXT NOT NULL, 
	tool TEXT, 
	n_rpm FLOAT, 
	f_mm_min FLOAT, 
	payload TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO telemetry VALUES(1,'lathe1','2026-12-25T16:25:10.560Z','2026-12-25T16:25:10.560Z','cutting','1',1100.0,90.0,'{"tool": 1, "n_rpm": 1100, "f_mm_min": 90, "power_kw": 0.8}');
INSERT INTO telemetry VALUES(2,'lathe1','2026-12-25T16:25:11.062Z','2026-12-25T16:25:11.062Z','cutting','1',1100.0,90.0,'{"tool": 1, "n_rpm": 1100, "f_mm_min": 90, "power_kw": 0.8}');
INSERT INTO telemetry VALUES(3,'lathe1','2026-12-25T16:25:11.563Z','2026-12-25T16:25:11.563Z','cutting','1',1100.0,90.0,'{"tool": 1, "n_rpm": 1100, "f_mm_min": 90, "power_kw": 0.8}');
INSERT INTO telemetry VALUES(4,'lathe1','2026-12-25T16:25:12.064Z','2026-12-25T16:25:12.064Z','cutting','1',1100.0,90.0,'{"tool": 1, "n_rpm": 1100, "f_mm_min": 90, "power_kw": 0.8}');
INSERT INTO telemetry VALUES(5,'lathe1','2026-12-25T16:25:12.565Z','2026-12-25T16:25:12.565Z','cutting','1',1100.0,90.0,'{"tool": 1, "n_rpm": 1100, "f_mm_min": 90, "power_kw": 0.8}');
INSERT INTO telemetry VALUES(6,'lathe1','2026-12-25T16:25:13.067Z','2026-12-25T16:25:13.067Z','cutting','1',1100.0,90.0,'{"tool": 1, "n_rpm": 1100, "f_mm_min": 90, "power_kw": 9}');
INSERT INTO telemetry VALUES(7,'lathe1','2026-12-25T16:25:13.568Z','2026-12-25T16:25:13.568Z','cutting','1',1100.0,90.0,'{"tool": 1, "n_rpm": 1100, "f_mm_min": 90, "power_kw": 0.8}');
CREATE TABLE contexts (
	id INTEGER NOT NULL, 
	machine TEXT NOT NULL, 
	ts TEXT NOT NULL, 
	tool TEXT, 
	payload TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO contexts VALUES(1,'lathe1','2026-12-25T16:25:10.560Z','1','{"tool": 1, "ap_mm": 0.6}');
CREATE TABLE measurements (
	id INTEGER NOT NULL, 
	machine TEXT NOT NULL, 
	ts TEXT NOT NULL, 
	tool TEXT, 
	name TEXT NOT NULL, 
	value FLOAT NOT NULL, 
	payload TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO measurements VALUES(1,'lathe1','2026-12-25T16:25:14.069Z','1','ra_um',0.4000000000000000222,'{"ra_um": 0.4}');
CREATE TABLE recommendations (
	id TEXT NOT NULL, 
	machine TEXT NOT NULL, 
	ts TEXT NOT NULL, 
	tool TEXT, 
	status TEXT NOT NULL, 
	reason TEXT, 
	n_rpm FLOAT, 
	f_mm_min FLOAT, 
	gain_percent FLOAT, 
	model TEXT, 
	applied BOOLEAN, 
	payload TEXT NOT NULL, setup TEXT, inputs TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO recommendations VALUES('01a2ae054471a47c2da13eeb05807d7c','lathe2','2026-12-25T16:25:10.513Z',NULL,'hold','stale',NULL,NULL,NULL,NULL,NULL,'{"v":1,"id":"01a2ae054471a47c2da13eeb05807d7c","machine":"lathe2","tool":null,"ts":"2026-12-25T16:25:10.513Z","valid_until":"2026-12-25T16:25:15.513Z","status":"hold","reason":"stale","detail":"No telemetry has arrived yet.","apply":false,"n_rpm":null,"f_mm_min":null,"spindle_override_percent":null,"feed_override_percent":null,"target":null,"predicted":null,"binding":[],"gain_percent":null,"model":null,"device":null,"engine":null,"wear_mm":null,"remaining_life_min":null,"change_tool_at":null,"drift_percent":{},"phase":null,"alarm":null}',NULL,'{"state":null,"reported":{}}');
INSERT INTO recommendations VALUES('01a2ae0544720dda75a56ec19d4cd946','lathe1','2026-12-25T16:25:10.513Z',NULL,'hold','stale',NULL,NULL,NULL,NULL,NULL,'{"v":1,"id":"01a2ae0544720dda75a56ec19d4cd946","machine":"lathe1","tool":null,"ts":"2026-12-25T16:25:10.513Z","valid_until":"2026-12-25T16:25:12.513Z","status":"hold","reason":"stale","detail":"No telemetry has arrived yet.","apply":false,"n_rpm":null,"f_mm_min":null,"spindle_override_percent":null,"feed_override_percent":null,"target":null,"predicted":null,"binding":[],"gain_percent":null,"model":null,"device":null,"engine":null,"wear_mm":null,"remaining_life_min":null,"change_tool_at":null,"drift_percent":{},"phase":null,"alarm":null}',NULL,'{"state":null,"reported":{}}');
INSERT INTO recommendations VALUES('01a2ae0544a9a6068bf6a2b85776d914','lathe1','2026-12-25T16:25:10.561Z','1','recommend',NULL,990.0,99.0,9.0899999999999998578,'sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48',NULL,'{"v":1,"id":"01a2ae0544a9a6068bf6a2b85776d914","machine":"lathe1","tool":"1","ts":"2026-12-25T16:25:10.561Z","valid_until":"2026-12-25T16:25:12.561Z","status":"recommend","reason":null,"detail":null,"apply":false,"n_rpm":990.0,"f_mm_min":99.0,"spindle_override_percent":90.0,"feed_override_percent":110.0,"target":{"n_rpm":1045.77,"f_mm_min":135.0},"predicted":{"ra_um":{"mean":0.5999999642372131,"lower":0.5999999642372131,"upper":0.5999999642372131},"force_n":{"mean":190.1871795654297,"lower":190.1871795654297,"upper":190.1871795654297},"tool_life_min":{"mean":20.540958404541016,"lower":20.540958404541016,"upper":20.540958404541016},"power_kw":{"mean":0.8689997921044298,"lower":0.8689997921044298,"upper":0.9241577020762423}},"binding":["max_step_percent"],"gain_percent":9.09,"model":"sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48","device":"pthread-haswell-AMD EPYC (Portable Computing Language 3.1+debian)","engine":"fused","wear_mm":null,"remaining_life_min":null,"change_tool_at":null,"drift_percent":{},"phase":"cut","alarm":null}','2296c88e28a8fec2','{"given":{"diameter_mm":94.0,"ap_mm":0.6},"motion":{"n_rpm":1100.0,"f_mm_min":90.0,"programmed_n_rpm":1100.0,"programmed_feed":90.0,"per_rev":false},"last_target":null,"last_advice":null,"corrections":{"power_kw":[0.937727991559013,0.937727991559013,0.9972482775319294]},"phase":"cut"}');
INSERT INTO recommendations VALUES('01a2ae05485d3f76d69195dfb0053504','lathe1','2026-12-25T16:25:11.514Z','1','recommend',NULL,990.0,99.0,9.0899999999999998578,'sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48',NULL,'{"v":1,"id":"01a2ae05485d3f76d69195dfb0053504","machine":"lathe1","tool":"1","ts":"2026-12-25T16:25:11.514Z","valid_until":"2026-12-25T16:25:13.514Z","status":"recommend","reason":null,"detail":null,"apply":false,"n_rpm":990.0,"f_mm_min":99.0,"spindle_override_percent":90.0,"feed_override_percent":110.0,"target":{"n_rpm":1045.77,"f_mm_min":135.0},"predicted":{"ra_um":{"mean":0.5999999642372131,"lower":0.5999999642372131,"upper":0.5999999642372131},"force_n":{"mean":190.1871795654297,"lower":190.1871795654297,"upper":190.1871795654297},"tool_life_min":{"mean":20.540958404541016,"lower":20.540958404541016,"upper":20.540958404541016},"power_kw":{"mean":0.8654153913754943,"lower":0.8654153913754943,"upper":0.9216908654159158}},"binding":["max_step_percent"],"gain_percent":9.09,"model":"sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48","device":"pthread-haswell-AMD EPYC (Portable Computing Language 3.1+debian)","engine":"fused","wear_mm":null,"remaining_life_min":null,"change_tool_at":null,"drift_percent":{},"phase":"cut","alarm":null}','2296c88e28a8fec2','{"given":{"diameter_mm":94.0,"ap_mm":0.6},"motion":{"n_rpm":1100.0,"f_mm_min":90.0,"programmed_n_rpm":1100.0,"programmed_feed":90.0,"per_rev":false},"last_target":[1045.77,135.0,95.07,150.0],"last_advice":[990.0,99.0,90.0,110.0],"corrections":{"power_kw":[0.9338601046768451,0.9338601046768451,0.9945863415821058]},"phase":"cut"}');
INSERT INTO recommendations VALUES('01a2ae054c4520168d0aa0d72905ddfe','lathe1','2026-12-25T16:25:12.514Z','1','recommend',NULL,990.0,99.0,9.0899999999999998578,'sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48',NULL,'{"v":1,"id":"01a2ae054c4520168d0aa0d72905ddfe","machine":"lathe1","tool":"1","ts":"2026-12-25T16:25:12.514Z","valid_until":"2026-12-25T16:25:14.514Z","status":"recommend","reason":null,"detail":null,"apply":false,"n_rpm":990.0,"f_mm_min":99.0,"spindle_override_percent":90.0,"feed_override_percent":110.0,"target":{"n_rpm":1045.77,"f_mm_min":135.0},"predicted":{"ra_um":{"mean":0.5999999642372131,"lower":0.5999999642372131,"upper":0.5999999642372131},"force_n":{"mean":190.1871795654297,"lower":190.1871795654297,"upper":190.1871795654297},"tool_life_min":{"mean":20.540958404541016,"lower":20.540958404541016,"upper":20.540958404541016},"power_kw":{"mean":0.8623802776512789,"lower":0.8623802776512789,"upper":0.9193043253563377}},"binding":["max_step_percent"],"gain_percent":9.09,"model":"sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48","device":"pthread-haswell-AMD EPYC (Portable Computing Language 3.1+debian)","engine":"fused","wear_mm":null,"remaining_life_min":null,"change_tool_at":null,"drift_percent":{},"phase":"cut","alarm":null}','2296c88e28a8fec2','{"given":{"diameter_mm":94.0,"ap_mm":0.6},"motion":{"n_rpm":1100.0,"f_mm_min":90.0,"programmed_n_rpm":1100.0,"programmed_feed":90.0,"per_rev":false},"last_target":[1045.77,135.0,95.07,150.0],"last_advice":[990.0,99.0,90.0,110.0],"corrections":{"power_kw":[0.930584947280237,0.930584947280237,0.9920110527993273]},"phase":"cut"}');
INSERT INTO recommendations VALUES('01a2ae054e6ff58b90ffdbd5009f3372','lathe1','2026-12-25T16:25:13.068Z','1','recommend',NULL,1000.0099999999999909,50.003999999999997781,-79.989999999999994882,'sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48',NULL,'{"v":1,"id":"01a2ae054e6ff58b90ffdbd5009f3372","machine":"lathe1","tool":"1","ts":"2026-12-25T16:25:13.068Z","valid_until":"2026-12-25T16:25:15.068Z","status":"recommend","reason":null,"detail":null,"apply":false,"n_rpm":1000.01,"f_mm_min":50.004,"spindle_override_percent":90.91,"feed_override_percent":55.56,"target":{"n_rpm":1000.01,"f_mm_min":50.004},"predicted":{"ra_um":{"mean":0.150021031498909,"lower":0.150021031498909,"upper":0.150021031498909},"force_n":{"mean":109.23999786376953,"lower":109.23999786376953,"upper":109.23999786376953},"tool_life_min":{"mean":39.45878601074219,"lower":39.45878601074219,"upper":39.45878601074219},"power_kw":{"mean":0.771611350393338,"lower":0.504866935704539,"upper":1.612996816635132}},"binding":["f_mm_min.min","ranges.f_mm_rev.min"],"gain_percent":-79.99,"model":"sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48","device":"pthread-haswell-AMD EPYC (Portable Computing Language 3.1+debian)","engine":"fused","wear_mm":null,"remaining_life_min":null,"change_tool_at":null,"drift_percent":{},"phase":"overload","alarm":"overload"}','2296c88e28a8fec2','{"given":{"diameter_mm":94.0,"ap_mm":0.6},"motion":{"n_rpm":1100.0,"f_mm_min":90.0,"programmed_n_rpm":1100.0,"programmed_feed":90.0,"per_rev":false},"last_target":[1045.77,135.0,95.07,150.0],"last_advice":[990.0,99.0,90.0,110.0],"corrections":{"power_kw":[1.435113837365769,0.9389980138170523,3.0000000000000004]},"phase":"overload"}');
INSERT INTO recommendations VALUES('01a2ae05502c5e596181f502876ffd2b','lathe1','2026-12-25T16:25:13.514Z','1','recommend',NULL,1000.0099999999999909,50.003999999999997781,-79.989999999999994882,'sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48',NULL,'{"v":1,"id":"01a2ae05502c5e596181f502876ffd2b","machine":"lathe1","tool":"1","ts":"2026-12-25T16:25:13.514Z","valid_until":"2026-12-25T16:25:15.514Z","status":"recommend","reason":null,"detail":null,"apply":false,"n_rpm":1000.01,"f_mm_min":50.004,"spindle_override_percent":90.91,"feed_override_percent":55.56,"target":{"n_rpm":1000.01,"f_mm_min":50.004},"predicted":{"ra_um":{"mean":0.150021031498909,"lower":0.150021031498909,"upper":0.150021031498909},"force_n":{"mean":109.23999786376953,"lower":109.23999786376953,"upper":109.23999786376953},"tool_life_min":{"mean":39.45878601074219,"lower":39.45878601074219,"upper":39.45878601074219},"power_kw":{"mean":0.771611350393338,"lower":0.504866935704539,"upper":1.612996816635132}},"binding":["f_mm_min.min","ranges.f_mm_rev.min"],"gain_percent":-79.99,"model":"sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48","device":"pthread-haswell-AMD EPYC (Portable Computing Language 3.1+debian)","engine":"fused","wear_mm":null,"remaining_life_min":null,"change_tool_at":null,"drift_percent":{},"phase":"overload","alarm":"overload"}','2296c88e28a8fec2','{"given":{"diameter_mm":94.0,"ap_mm":0.6},"motion":{"n_rpm":1100.0,"f_mm_min":90.0,"programmed_n_rpm":1100.0,"programmed_feed":90.0,"per_rev":false},"last_target":[1045.77,135.0,95.07,150.0],"last_advice":[1000.01,50.004,90.91,55.56],"corrections":{"power_kw":[1.435113837365769,0.9389980138170523,3.0000000000000004]},"phase":"overload"}');
INSERT INTO recommendations VALUES('01a2ae055416c78ee16d8d8e66169c1c','lathe1','2026-12-25T16:25:14.514Z','1','recommend',NULL,1000.0099999999999909,50.003999999999997781,-79.989999999999994882,'sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48',NULL,'{"v":1,"id":"01a2ae055416c78ee16d8d8e66169c1c","machine":"lathe1","tool":"1","ts":"2026-12-25T16:25:14.514Z","valid_until":"2026-12-25T16:25:16.514Z","status":"recommend","reason":null,"detail":null,"apply":false,"n_rpm":1000.01,"f_mm_min":50.004,"spindle_override_percent":90.91,"feed_override_percent":55.56,"target":{"n_rpm":1000.01,"f_mm_min":50.004},"predicted":{"ra_um":{"mean":0.15000247354177007,"lower":0.15000247354177007,"upper":0.15000247354177007},"force_n":{"mean":109.23999786376953,"lower":109.23999786376953,"upper":109.23999786376953},"tool_life_min":{"mean":39.45878601074219,"lower":39.45878601074219,"upper":39.45878601074219},"power_kw":{"mean":0.7047633363299841,"lower":0.5026824261010758,"upper":1.5985449761175368}},"binding":["f_mm_min.min","ranges.f_mm_rev.min"],"gain_percent":-79.99,"model":"sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48","device":"pthread-haswell-AMD EPYC (Portable Computing Language 3.1+debian)","engine":"fused","wear_mm":null,"remaining_life_min":null,"change_tool_at":null,"drift_percent":{"power_kw":31.1},"phase":"overload","alarm":"overload"}','2296c88e28a8fec2','{"given":{"diameter_mm":94.0,"ap_mm":0.6},"motion":{"n_rpm":1100.0,"f_mm_min":90.0,"programmed_n_rpm":1100.0,"programmed_feed":90.0,"per_rev":false},"last_target":[1045.77,135.0,95.07,150.0],"last_advice":[1000.01,50.004,90.91,55.56],"corrections":{"power_kw":[1.3107837456248468,0.9349350617127447,2.9731211363186514],"ra_um":[0.9998762976300488,0.9998762976300488,0.9998762976300488]},"phase":"overload"}');
CREATE TABLE rejected (
	id INTEGER NOT NULL, 
	ts TEXT NOT NULL, 
	topic TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	payload TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO rejected VALUES(1,'2026-12-25T16:25:14.111Z','edgeopt/ghost/ack','unknown machine: it is not in [machines]','{}');
CREATE TABLE given_values (
	machine TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	name TEXT NOT NULL, 
	value FLOAT, 
	label TEXT, 
	ts TEXT NOT NULL, 
	PRIMARY KEY (machine, tool, name)
);
INSERT INTO given_values VALUES('lathe1','1','ap_mm',0.59999999999999997779,NULL,'2026-12-25T16:25:10.560Z');
CREATE TABLE tool_memories (
	machine TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	memory TEXT NOT NULL, 
	ts TEXT NOT NULL, 
	PRIMARY KEY (machine, tool)
);
INSERT INTO tool_memories VALUES('lathe1','1','{"model":"sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48","wear":null,"life_min":null,"biases":{"power_kw":{"mean":0.27062523741840433,"lower":-0.06727820481904348,"upper":1.0896122886681099,"comparisons":5},"ra_um":{"mean":-0.004123667390680129,"lower":-0.00012371002172040387,"upper":-0.00012371002172040387,"comparisons":1}}}','2026-12-25T16:25:14.514Z');
CREATE TABLE observations (
	id INTEGER NOT NULL, 
	machine TEXT NOT NULL, 
	ts TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	recipe TEXT NOT NULL, 
	name TEXT NOT NULL, 
	inputs TEXT NOT NULL, 
	measured FLOAT NOT NULL, 
	predicted FLOAT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO observations VALUES(1,'lathe1','2026-12-25T16:25:10.561Z','1','finish','power_kw','{"vc_m_min":324.8406803811846,"f_mm_rev":0.08181818181818182,"ap_mm":0.6}',0.8000000000000000444,0.87696075439453125);
INSERT INTO observations VALUES(2,'lathe1','2026-12-25T16:25:11.514Z','1','finish','power_kw','{"vc_m_min":324.8406803811846,"f_mm_rev":0.08181818181818182,"ap_mm":0.6}',0.8000000000000000444,0.87696075439453125);
INSERT INTO observations VALUES(3,'lathe1','2026-12-25T16:25:12.514Z','1','finish','power_kw','{"vc_m_min":324.8406803811846,"f_mm_rev":0.08181818181818182,"ap_mm":0.6}',0.8000000000000000444,0.87696075439453125);
INSERT INTO observations VALUES(4,'lathe1','2026-12-25T16:25:13.068Z','1','finish','power_kw','{"vc_m_min":324.8406803811846,"f_mm_rev":0.08181818181818182,"ap_mm":0.6}',4.9000000000000003552,0.87696075439453125);
INSERT INTO observations VALUES(5,'lathe1','2026-12-25T16:25:14.514Z','1','finish','power_kw','{"vc_m_min":324.8406803811846,"f_mm_rev":0.08181818181818182,"ap_mm":0.6}',0.8000000000000000444,0.87696075439453125);
INSERT INTO observations VALUES(6,'lathe1','2026-12-25T16:25:14.514Z','1','finish','ra_um','{"vc_m_min":324.8406803811846,"f_mm_rev":0.08181818181818182,"ap_mm":0.6}',0.4000000000000000222,0.40165287256240844726);
CREATE TABLE alarms (
	id INTEGER NOT NULL, 
	machine TEXT NOT NULL, 
	ts TEXT NOT NULL, 
	tool TEXT, 
	alarm TEXT NOT NULL, 
	active BOOLEAN NOT NULL, 
	payload TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO alarms VALUES(1,'lathe1','2026-12-25T16:25:13.068Z','1','overload',1,'{"v":1,"machine":"lathe1","ts":"2026-12-25T16:25:13.068Z","tool":"1","alarm":"overload","active":true,"detail":"power_kw is 9, over overload_above = 5."}');
CREATE TABLE machines (
	machine TEXT NOT NULL, 
	box TEXT, 
	PRIMARY KEY (machine)
);
INSERT INTO machines VALUES('lathe1',NULL);
INSERT INTO machines VALUES('lathe2',NULL);
CREATE TABLE setups (
	id TEXT NOT NULL, 
	model TEXT NOT NULL, 
	settings TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO setups VALUES('2296c88e28a8fec2','sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48','{"optimizer":{"device":["debian"],"interval_s":1.0,"population":256,"generations":50,"crossover":0.8,"mutation":0.05,"seed":1,"stop_early":true,"warm_start":true,"aocx":[]},"recipes":{"finish":{"process":"turning","model":"lathe.onnx","inputs":["vc_m_min","f_mm_rev","ap_mm"],"outputs":["ra_um","force_n","tool_life_min","power_kw"],"ranges":{"vc_m_min":[250.0,450.0],"f_mm_rev":[0.05,0.2],"ap_mm":[0.2,1.5]},"normalize":false,"diameter_mm":94.0,"ap_mm":0.5,"given":{},"objective":"time","allow_weak_objective":false,"limits":{"ra_um":{"max":1.0},"force_n":{"max":250.0}},"correct_bias":true,"wear_limit_mm":0.3,"adaptive":{"signal":"power_kw","air_after_s":0.5,"air_feed_percent":150.0,"entry_feed_percent":100.0,"entry_s":1.0,"overload_above":5.0,"overload_feed_percent":50.0,"recover_s":2.0}}},"machines":{"lathe1":{"n_rpm":[800.0,1500.0],"f_mm_min":[50.0,250.0],"tools":{"1":"finish"},"avoid_rpm":[[1180.0,1210.0]],"spindle_override_percent":[50.0,120.0],"feed_override_percent":[50.0,150.0],"override_step_percent":0.01,"max_step_percent":10.0,"stale_after_s":2.0,"settle_s":1.0,"max_rate_per_s":1000.0,"mode":"advise"}}}');
INSERT INTO setups VALUES('c5016305622a429d','sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48','{"optimizer":{"device":["debian"],"interval_s":1.0,"population":256,"generations":50,"crossover":0.8,"mutation":0.05,"seed":1,"stop_early":true,"warm_start":true,"aocx":[]},"recipes":{"finish":{"process":"turning","model":"lathe.onnx","inputs":["vc_m_min","f_mm_rev","ap_mm"],"outputs":["ra_um","force_n","tool_life_min","power_kw"],"ranges":{"vc_m_min":[250.0,450.0],"f_mm_rev":[0.05,0.2],"ap_mm":[0.2,1.5]},"normalize":false,"diameter_mm":94.0,"ap_mm":0.5,"given":{},"objective":"time","allow_weak_objective":false,"limits":{"ra_um":{"max":1.0},"force_n":{"max":250.0}},"correct_bias":true,"wear_limit_mm":0.3,"adaptive":{"signal":"power_kw","air_after_s":0.5,"air_feed_percent":150.0,"entry_feed_percent":100.0,"entry_s":1.0,"overload_above":5.0,"overload_feed_percent":50.0,"recover_s":2.0}}},"machines":{"lathe2":{"n_rpm":[800.0,1500.0],"f_mm_min":[50.0,250.0],"tools":{"1":"finish"},"avoid_rpm":[],"spindle_override_percent":[50.0,120.0],"feed_override_percent":[50.0,150.0],"override_step_percent":0.01,"max_step_percent":10.0,"stale_after_s":5.0,"settle_s":1.0,"max_rate_per_s":1000.0,"mode":"auto"}}}');
CREATE TABLE models (
	id TEXT NOT NULL, 
	graph BLOB NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO models VALUES('sha256:9460579fad20bbf076dc3867d6e56a1554a5a778ae76c9b812b494665b481d48',X'08081207656467656f70743a81020a0e0a017812046c6f673022034c6f670a290a046c6f67300a09636f6e7374616e74300a09636f6e7374616e7431120567656d6d31220447656d6d0a120a0567656d6d3112046578703222034578700a130a046578703212017922084964656e746974791207656467656f70742a430803080410014209636f6e7374616e74304a300000000000000000000080c00000803f00000040cdcc4c3f000080bfcdcc4c3f000000000000803f000000000000803f2a21080410014209636f6e7374616e74314a10df048340983af3403074bb4138ad59c05a140a0178120f0a0d080112090a0312014e0a02080362140a0179120f0a0d080112090a0312014e0a02080442040a001011');
CREATE TABLE receipts (
	client_id TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	entries BLOB NOT NULL, 
	PRIMARY KEY (client_id, number)
)
 WITHOUT ROWID

;
INSERT INTO receipts VALUES('edgeopt-39ebd94b32a3',1,X'00000000000000000000');
INSERT INTO receipts VALUES('edgeopt-39ebd94b32a3',7,X'0100b57f9d31dbc2fecc020072d5cdeaee85790103001c3d8e5c47dd82910400ccae39020c4bbf1b05006b327ffb4899c51f0600367c26a61b029f4d');
INSERT INTO receipts VALUES('edgeopt-39ebd94b32a3',8,X'0700431dda1dcd0b0a28');
INSERT INTO receipts VALUES('edgeopt-39ebd94b32a3',9,X'0800431dda1dcd0b0a28');
INSERT INTO receipts VALUES('edgeopt-39ebd94b32a3',11,X'09005f4867b64583f47c0a00431dda1dcd0b0a28');
INSERT INTO receipts VALUES('edgeopt-39ebd94b32a3',12,X'0b00431dda1dcd0b0a28');
INSERT INTO receipts VALUES('edgeopt-39ebd94b32a3',14,X'0c00cd41f36abc85c4e30d00431dda1dcd0b0a28');
INSERT INTO receipts VALUES('edgeopt-39ebd94b32a3',15,X'0e00e3bb863b0f175040');
INSERT INTO receipts VALUES('edgeopt-39ebd94b32a3',17,X'0f0099e5560344cef32a1000431dda1dcd0b0a28');
INSERT INTO receipts VALUES('edgeopt-39ebd94b32a3',18,X'110056c713acee61fbe6');
INSERT INTO receipts VALUES('edgeopt-39ebd94b32a3',19,X'1200c3d504ad382e9612');
CREATE TABLE telemetry_minutes (
	minute TEXT NOT NULL, 
	machine TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	messages INTEGER NOT NULL, 
	cutting_messages INTEGER NOT NULL, 
	n_rpm_sum FLOAT NOT NULL, 
	f_mm_min_sum FLOAT NOT NULL, 
	PRIMARY KEY (minute, machine, tool)
)
 WITHOUT ROWID

;
INSERT INTO telemetry_minutes VALUES('2026-12-25T16:25','lathe1','1',7,7,7700.0,630.0);
CREATE TABLE answer_minutes (
	minute TEXT NOT NULL, 
	machine TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	answers INTEGER NOT NULL, 
	PRIMARY KEY (minute, machine, reason)
)
 WITHOUT ROWID

;
INSERT INTO answer_minutes VALUES('2026-12-25T16:25','lathe1','recommend',6);
INSERT INTO answer_minutes VALUES('2026-12-25T16:25','lathe1','stale',1);
INSERT INTO answer_minutes VALUES('2026-12-25T16:25','lathe2','stale',1);
CREATE TABLE cut_minutes (
	minute TEXT NOT NULL, 
	machine TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	cutting_s FLOAT NOT NULL, 
	total_s FLOAT NOT NULL, 
	cost FLOAT NOT NULL, 
	energy_kwh FLOAT NOT NULL, 
	saved_cutting_s FLOAT NOT NULL, 
	saved_total_s FLOAT NOT NULL, 
	saved_cost FLOAT NOT NULL, 
	saved_energy_kwh FLOAT NOT NULL, 
	could_save_cutting_s FLOAT NOT NULL, 
	could_save_total_s FLOAT NOT NULL, 
	could_save_cost FLOAT NOT NULL, 
	could_save_energy_kwh FLOAT NOT NULL, 
	PRIMARY KEY (minute, machine, tool)
)
 WITHOUT ROWID

;
INSERT INTO cut_minutes VALUES('2026-12-25T16:25','lathe1','1',3.0072422027587890625,3.0072422027587890625,0.0,0.00073256483077178318266,0.0,0.0,0.0,0.0,0.43459442899414246763,0.43459442899414246763,0.0,4.0583694441302762146e-05);
CREATE TABLE prediction_minutes (
	minute TEXT NOT NULL, 
	machine TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	name TEXT NOT NULL, 
	comparisons INTEGER NOT NULL, 
	measured_sum FLOAT NOT NULL, 
	predicted_sum FLOAT NOT NULL, 
	error_percent_sum FLOAT NOT NULL, 
	PRIMARY KEY (minute, machine, tool, name)
)
 WITHOUT ROWID

;
INSERT INTO prediction_minutes VALUES('2026-12-25T16:25','lathe1','1','power_kw',5,8.100000000000001421,4.38480377197265625,120.58321894431600184);
INSERT INTO prediction_minutes VALUES('2026-12-25T16:25','lathe1','1','ra_um',1,0.4000000000000000222,0.40165287256240844726,0.4132181406021118164);
CREATE INDEX observations_by_recipe ON observations (recipe);
CREATE INDEX telemetry_by_machine ON telemetry (machine, ts);
CREATE INDEX measurements_by_machine ON measurements (machine, ts);
CREATE INDEX recommendations_by_machine ON recommendations (machine, ts);
CREATE INDEX recommendations_by_time ON recommendations (ts);
CREATE INDEX alarms_by_machine ON alarms (machine, ts);
CREATE VIEW latest_state AS 
        SELECT m.machine, m.box, t.received_at, t.state, t.tool, t.n_rpm, t.f_mm_min,
            r.id AS recommendation_id, r.ts AS recommended_at, r.status, r.reason,
            r.n_rpm AS recommended_n_rpm, r.f_mm_min AS recommended_f_mm_min, r.gain_percent
        FROM machines m
        LEFT JOIN telemetry t ON t.id = (
            SELECT id FROM telemetry WHERE machine = m.machine AND ts < strftime('%Y-%m-%dT%H', 'now', '+1 day')
            ORDER BY ts DESC LIMIT 1)
        LEFT JOIN recommendations r ON r.id = (
            SELECT id FROM recommendations
            WHERE machine >= m.machine AND (machine, ts) < (m.machine, strftime('%Y-%m-%dT%H', 'now', '+1 day'))
            ORDER BY machine DESC, ts DESC LIMIT 1);
CREATE VIEW tool_usage AS 
        SELECT machine, tool, sum(cutting_s) / 60 AS cutting_min,
            sum(total_s - cutting_s) / 60 AS tool_change_min,
            sum(cost) AS cost, sum(energy_kwh) AS energy_kwh,
            min(minute) AS first_minute, max(minute) AS last_minute
        FROM cut_minutes GROUP BY machine, tool;
CREATE VIEW holds_by_reason AS 
        SELECT substr(minute, 1, 10) AS day, machine, reason, sum(answers) AS holds
        FROM answer_minutes WHERE reason <> 'recommend' GROUP BY 1, 2, 3;
CREATE VIEW prediction_error AS 
        SELECT substr(minute, 1, 10) AS day, machine, tool, name, sum(comparisons) AS comparisons,
            sum(measured_sum) / sum(comparisons) AS measured,
            sum(predicted_sum) / sum(comparisons) AS predicted,
            sum(error_percent_sum) / sum(comparisons) AS error_percent,
            100 * (sum(measured_sum) / nullif(sum(predicted_sum), 0) - 1) AS bias_percent
        FROM prediction_minutes GROUP BY 1, 2, 3, 4;
CREATE VIEW savings_by_day AS 
        SELECT substr(minute, 1, 10) AS day, machine, sum(cutting_s) AS cutting_s, sum(total_s) AS total_s, sum(cost) AS cost, sum(energy_kwh) AS energy_kwh, sum(saved_cutting_s) AS saved_cutting_s, sum(saved_total_s) AS saved_total_s, sum(saved_cost) AS saved_cost, sum(saved_energy_kwh) AS saved_energy_kwh, sum(could_save_cutting_s) AS could_save_cutting_s, sum(could_save_total_s) AS could_save_total_s, sum(could_save_cost) AS could_save_cost, sum(could_save_energy_kwh) AS could_save_energy_kwh,
            100 * sum(saved_cutting_s) / nullif(sum(cutting_s + saved_cutting_s), 0)
                AS saved_percent
        FROM cut_minutes GROUP BY 1, 2;
COMMIT;
