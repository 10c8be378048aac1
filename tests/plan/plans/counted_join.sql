SET 'table.exec.mini-batch.enabled' = 'true';

SET 'table.exec.mini-batch.allow-latency' = '1 s';

SET 'table.exec.mini-batch.size' = '100';

CREATE TABLE events (id BIGINT, k STRING, v INT) WITH ('connector' = 'recorded');

CREATE TABLE dims (id BIGINT, k STRING, v INT) WITH ('connector' = 'recorded');

CREATE TABLE results (k STRING, n BIGINT) WITH ('connector' = 'recorded', 'changelog' = 'retract');

INSERT INTO results SELECT e.k, COUNT(*) FROM events e FULL JOIN dims d ON e.k = d.k GROUP BY e.k;
