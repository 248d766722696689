package azure

import (
	"context"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

// transactionTypes never uses a merge, because a merge would leave old chunks behind when a row shrinks.
var transactionTypes = map[store.Action]aztables.TransactionType{
	store.Insert:  aztables.TransactionTypeAdd,
	store.Replace: aztables.TransactionTypeUpdateReplace,
	store.Upsert:  aztables.TransactionTypeInsertReplace,
	store.Delete:  aztables.TransactionTypeDelete,
}

// commit holds the state of one batch while it is being sent.
type commit struct {
	id        string
	partition string
	writes    []store.Write
	// sends counts how many times the SDK has sent the batch, including its own retries.
	sends int
	// etags has the new ETag of each write, once the service has reported them.
	etags []string
}

func (t *table) Commit(ctx context.Context, partition string, writes ...store.Write) ([]string, error) {
	if err := store.CheckBatch(partition, writes); err != nil || len(writes) == 0 {
		return nil, err
	}
	c := &commit{id: store.NewID(), partition: partition, writes: writes, etags: make([]string, len(writes))}
	if err := t.commit(ctx, c); err != nil {
		return nil, err
	}
	return c.etags, nil
}

func (t *table) commit(ctx context.Context, c *commit) error {
	err := t.send(ctx, c)
	if hasCode(err, noTable) {
		if _, err := t.client.CreateTable(ctx, nil); !hasCode(err, "TableAlreadyExists") && err != nil {
			return wrapError(err, "creating the table", tableRole)
		}
		c.sends = 0
		err = t.send(ctx, c)
	}
	switch {
	case !hasCode(err, "EntityAlreadyExists", "UpdateConditionNotSatisfied", "ResourceNotFound", "EntityNotFound"):
		return wrapError(err, "writing rows", tableRole)
	case c.sends > 1:
		return t.resolveResentConflict(ctx, c)
	}
	return store.ErrConflict
}

func (t *table) send(ctx context.Context, c *commit) error {
	actions := make([]aztables.TransactionAction, len(c.writes))
	for i, w := range c.writes {
		body, err := encodeEntity(c.partition, c.id, w)
		if err != nil {
			return err
		}
		actions[i] = aztables.TransactionAction{ActionType: transactionTypes[w.Action], Entity: body}
		if w.Action == store.Replace || w.Action == store.Delete {
			actions[i].IfMatch = new(azcore.ETag(w.ETag))
		}
	}
	ctx = context.WithValue(ctx, commitKey{}, c)
	// The SDK drops the ETags of a batch, so they are read from its response.
	var response *http.Response
	ctx = policy.WithCaptureResponse(ctx, &response)
	if len(actions) == 1 {
		err := t.sendOne(ctx, c.partition, c.writes[0], actions[0])
		if err == nil && c.writes[0].Action != store.Delete {
			c.etags[0] = response.Header.Get("ETag")
		}
		return err
	}
	if _, err := t.client.SubmitTransaction(ctx, actions, nil); err != nil {
		return err
	}
	// The batch is already stored, so a failure to read the response is not an error. Callers can work without the
	// ETags.
	body, _ := runtime.Payload(response)
	c.readETags(body)
	return nil
}

var (
	statusLine = regexp.MustCompile(`(?m)^HTTP/1\.1 `)
	etagHeader = regexp.MustCompile(`(?mi)^ETag: *([^\r\n]+)`)
)

// readETags takes the ETags from the response to a batch, which holds one response for each write, in their order.
func (c *commit) readETags(body []byte) {
	responses := statusLine.Split(string(body), -1)[1:]
	if len(responses) != len(c.writes) {
		return
	}
	for i, response := range responses {
		if match := etagHeader.FindStringSubmatch(response); match != nil && c.writes[i].Action != store.Delete {
			c.etags[i] = match[1]
		}
	}
}

func (t *table) sendOne(
	ctx context.Context, partition string, w store.Write, a aztables.TransactionAction,
) (err error) {
	const replace = aztables.UpdateModeReplace
	switch w.Action {
	case store.Insert:
		_, err = t.client.AddEntity(ctx, a.Entity, nil)
	case store.Replace:
		_, err = t.client.UpdateEntity(ctx, a.Entity, &aztables.UpdateEntityOptions{IfMatch: a.IfMatch, UpdateMode: replace})
	case store.Upsert:
		_, err = t.client.UpsertEntity(ctx, a.Entity, &aztables.UpsertEntityOptions{UpdateMode: replace})
	case store.Delete:
		_, err = t.client.DeleteEntity(ctx, partition, w.Key, &aztables.DeleteEntityOptions{IfMatch: a.IfMatch})
	}
	return err
}

var (
	failedStatus = regexp.MustCompile(`(?m)^HTTP/1\.1 (([45]\d\d)[^\r\n]*)`)
	failedCode   = regexp.MustCompile(`(?:"code"\s*:\s*"|<(?:\w+:)?[cC]ode>)(\w+)`)
)

// exposeBatchFailure gives the response to a failed batch the status and error code of the write that failed. Table
// storage answers 202 even when a batch fails, so the SDK would otherwise neither retry a busy server nor report the
// code.
func exposeBatchFailure(req *policy.Request) (*http.Response, error) {
	resp, err := req.Next()
	if err != nil || resp.StatusCode != http.StatusAccepted || !strings.HasSuffix(req.Raw().URL.Path, "/$batch") {
		return resp, err
	}
	body, err := runtime.Payload(resp)
	if err != nil {
		return nil, err
	}
	status := failedStatus.FindSubmatch(body)
	if status == nil {
		return resp, nil
	}
	if code := failedCode.FindSubmatch(body); code != nil {
		resp.Header.Set("X-Ms-Error-Code", string(code[1]))
	}
	resp.Status = string(status[1])
	resp.StatusCode, err = strconv.Atoi(string(status[2]))
	return resp, err
}
