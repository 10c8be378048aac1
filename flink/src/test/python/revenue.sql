CREATE TABLE ${side}_revenue (shop STRING, orders BIGINT, total DECIMAL(38, 2), largest DECIMAL(12, 2))
WITH (
  'connector' = 'filesystem', 'format' = 'debezium-json', 'path' = '$directory/$side/revenue',
  'sink.rolling-policy.rollover-interval' = '200 ms', 'sink.rolling-policy.check-interval' = '200 ms');

INSERT INTO ${side}_revenue
SELECT shop, COUNT(*), SUM(amount), MAX(amount)
FROM (SELECT id, shop, SUM(amount) AS amount FROM ${side}_orders GROUP BY id, shop)
GROUP BY shop;
