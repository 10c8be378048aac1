-- Two ordinary queries over generated orders. Nothing here is particular to rowkind.

CREATE TABLE orders (
  id BIGINT,
  product AS 'product ' || CAST(MOD(id * id, 11) AS STRING),
  amount AS CAST(MOD(id * 7919, 1000) / 10.0 AS DECIMAL(10, 2)),
  placed AS TIMESTAMPADD(SECOND, CAST(id AS INT), TIMESTAMP '2026-01-01 00:00:00.000'),
  WATERMARK FOR placed AS placed
) WITH (
  'connector' = 'datagen',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '10799');

-- The two products that sell best in each hour.
SELECT window_start, place, product, revenue FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY revenue DESC) AS place
  FROM (
    SELECT window_start, window_end, product, SUM(amount) AS revenue
    FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(placed), INTERVAL '1' HOUR))
    GROUP BY window_start, window_end, product))
WHERE place <= 2;

-- How often in each hour a small order follows a large one of the same product.
-- MATCH_RECOGNIZE stays on Flink, in the same job as the native window.
CREATE TEMPORARY VIEW drops AS
SELECT * FROM orders MATCH_RECOGNIZE (
  PARTITION BY product ORDER BY placed
  MEASURES MATCH_ROWTIME() AS seen
  PATTERN (big tiny)
  DEFINE big AS amount > 80, tiny AS amount < 60);

SELECT window_start, COUNT(*) AS drops
FROM TABLE(TUMBLE(TABLE drops, DESCRIPTOR(seen), INTERVAL '1' HOUR))
GROUP BY window_start, window_end;
