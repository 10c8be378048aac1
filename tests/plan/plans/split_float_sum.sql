SET 'table.exec.mini-batch.enabled' = 'true';

SET 'table.exec.mini-batch.allow-latency' = '1 s';

SET 'table.exec.mini-batch.size' = '100';

SET 'table.optimizer.distinct-agg.split.enabled' = 'true';

CREATE TABLE events (id BIGINT, k STRING, v DOUBLE) WITH ('connector' = 'recorded');

CREATE TABLE results (k STRING, n BIGINT, total DOUBLE) WITH ('connector' = 'recorded', 'changelog' = 'retract');

INSERT INTO results SELECT k, COUNT(DISTINCT id), SUM(v) FROM events GROUP BY k;
