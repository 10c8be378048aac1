// The example of docs/api.md: upserts in, a full changelog out.

#include <rowkind/rowkind.h>
#include <stdio.h>
#include <string.h>

#include "producer.h"

static rk_status normalize(
    struct ArrowArray* upserts,
    const struct ArrowSchema* schema,
    FILE* out) {
  const char* spec = "{\"operator\": \"normalize\", \"key_columns\": [\"k\"]}";
  rk_record* record = NULL;
  rk_operator* op = NULL;
  rk_error* error = NULL;

  rk_status status =
      rk_record_from_merged("scan", upserts, schema, 0, &record, &error);
  if (status == RK_OK) {
    status = rk_operator_new(spec, &schema, 1, &op, &error);
  }
  if (status == RK_OK) {
    status = rk_operator_push(op, 0, record, &error);
  }
  while (status == RK_OK) {
    rk_element element;
    status = rk_operator_pull(op, &element, &error);
    if (element.type == RK_ELEMENT_NONE) {
      break;
    }
    if (element.type == RK_ELEMENT_RECORD) {
      rk_bytes text;
      status = rk_record_print(element.record, NULL, &text, &error);
      if (status == RK_OK) {
        fwrite(text.data, 1, text.len, out);
      }
      rk_bytes_free(&text);
      rk_record_free(element.record);
    }
  }
  if (status != RK_OK) {
    fprintf(stderr, "%s\n", rk_error_message(error));
  }
  rk_error_free(error);
  rk_operator_free(op);
  rk_record_free(record);
  return status;
}

int main(void) {
  FILE* out = tmpfile();
  if (out == NULL) {
    return 1;
  }
  struct ArrowArray upserts = changelog("+U 1 10, +U 1 20, -D 1 0");
  CHECK(normalize(&upserts, changelogSchema(), out) == RK_OK);
  struct ArrowArray bad = changelog("+I 1 10, ?? 1 20");
  CHECK(normalize(&bad, changelogSchema(), out) == RK_INVALID_DATA);
  CHECK(liveBatches() == 0);

  char text[64] = {0};
  CHECK(fseek(out, 0, SEEK_SET) == 0);
  CHECK(fread(text, 1, sizeof(text) - 1, out) > 0);
  CHECK(strcmp(text, "+I[1, 10]\n-U[1, 10]\n+U[1, 20]\n-D[1, 20]\n") == 0);
  return fclose(out);
}
