CREATE TABLE ${side}_orders (id BIGINT, shop STRING, amount DECIMAL(12, 2))
WITH ('connector' = 'filesystem', 'format' = 'debezium-json', 'path' = '$directory/$side/orders' $more);

CREATE TABLE ${side}_clicks (
  page STRING, visitor BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '$directory/$side/clicks' $more);
