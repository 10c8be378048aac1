CREATE TABLE ${side}_traffic (page STRING, window_end TIMESTAMP(3), clicks BIGINT, visitors BIGINT)
WITH (
  'connector' = 'filesystem', 'format' = 'debezium-json', 'path' = '$directory/$side/traffic',
  'sink.rolling-policy.rollover-interval' = '200 ms', 'sink.rolling-policy.check-interval' = '200 ms');

INSERT INTO ${side}_traffic
SELECT page, window_end, COUNT(*), COUNT(DISTINCT visitor)
FROM TABLE(HOP(TABLE ${side}_clicks, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '30' SECOND))
GROUP BY page, window_start, window_end;
