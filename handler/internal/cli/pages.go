package cli

import (
	"encoding/json"
	"net/url"
	"strconv"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/cli/client"
)

// allPages sends a request, and repeats it for as long as the answer has a cursor. It merges the pages into one answer,
// by joining their lists and adding their counts.
func (inv *invocation) allPages(
	api client.Client, method, path string, query url.Values, body any,
) (json.RawMessage, error) {
	maxItems, _ := strconv.Atoi(inv.flagText(limit.name))
	whole := object{}
	for {
		var answer json.RawMessage
		err := api.Do(inv.ctx, method, withQuery(path, query), body, &answer)
		if problem.Is(err, problem.Busy) && query.Has("cursor") {
			// A long list can run into the rate limit.
			err = api.DoWithRetry(inv.ctx, method, withQuery(path, query), body, &answer, func(error) {})
		}
		if err != nil {
			return nil, err
		}
		page, _ := decode(answer).(object)
		cursor, _ := page["next_cursor"].(string)
		_, isList := page["items"]
		isOnlyPage := cursor == "" && !query.Has("cursor")
		isLimited := isList && maxItems > 0
		if isOnlyPage && !isLimited {
			return answer, nil
		}
		delete(page, "next_cursor")
		merge(whole, page)
		if items, _ := whole["items"].([]any); maxItems > 0 && len(items) >= maxItems {
			whole["items"] = items[:maxItems]
			return json.Marshal(whole)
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
		switch earlier := whole[name].(type) {
		case []any:
			more, _ := value.([]any)
			earlier = append(earlier, more...)
			value = earlier
		case json.Number:
			more, _ := value.(json.Number)
			a, _ := earlier.Int64()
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
