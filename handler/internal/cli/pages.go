package cli

import (
	"encoding/json"
	"net/url"
	"strconv"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/cli/client"
)

// pages sends a request, and repeats it for as long as the answer has a cursor. It returns the pages as one: their
// lists joined and their counts added.
func (s *session) pages(api client.Client, method, path string, query url.Values, body any) (json.RawMessage, error) {
	most, _ := strconv.Atoi(s.text(limit.name))
	whole := object{}
	for {
		var answer json.RawMessage
		err := api.Do(s.ctx, method, withQuery(path, query), body, &answer)
		if problem.Is(err, problem.Busy) && query.Has("cursor") {
			// A long list can run into the rate limit.
			err = api.DoWithRetry(s.ctx, method, withQuery(path, query), body, &answer, func(error) {})
		}
		if err != nil {
			return nil, err
		}
		page, _ := decode(answer).(object)
		cursor, _ := page["next_cursor"].(string)
		if _, isList := page["items"]; cursor == "" && !query.Has("cursor") && (most <= 0 || !isList) {
			return answer, nil
		}
		delete(page, "next_cursor")
		merge(whole, page)
		if items, _ := whole["items"].([]any); most > 0 && len(items) >= most {
			whole["items"], cursor = items[:most], ""
		}
		if cursor == "" {
			return json.Marshal(whole)
		}
		query.Set("cursor", cursor)
		query.Set("limit", "200")
	}
}

func merge(whole, page object) {
	for name, value := range page {
		switch sofar := whole[name].(type) {
		case []any:
			more, _ := value.([]any)
			sofar = append(sofar, more...)
			value = sofar
		case json.Number:
			more, _ := value.(json.Number)
			a, _ := sofar.Int64()
			b, _ := more.Int64()
			value = json.Number(strconv.FormatInt(a+b, 10))
		}
		whole[name] = value
	}
}

func withQuery(path string, query url.Values) string {
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}
