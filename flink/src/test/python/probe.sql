SET 'pipeline.name' = 'probe';
SET 'parallelism.default' = '$slots';
SET 'rowkind.fallback' = 'false';

CREATE TABLE nothing (id BIGINT)
WITH (
  'connector' = 'filesystem', 'format' = 'json', 'path' = '$directory/nothing',
  'source.monitor-interval' = '1 h');

CREATE TABLE nowhere (id BIGINT) WITH ('connector' = 'blackhole');

INSERT INTO nowhere SELECT id + 1 FROM nothing;
