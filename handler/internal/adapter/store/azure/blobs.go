package azure

import (
	"bytes"
	"context"
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

const (
	blobRole = "Storage Blob Data Contributor"

	noContainer = "ContainerNotFound"
	noBlob      = "BlobNotFound"
)

type blobs struct {
	client *container.Client
}

// Put sends the blob in one request, which the service applies whole or not at all.
func (b *blobs) Put(ctx context.Context, name string, data []byte) error {
	if err := store.CheckBlobName(name); err != nil {
		return err
	}
	upload := func() error {
		_, err := b.client.NewBlockBlobClient(name).Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), nil)
		return err
	}
	err := upload()
	if hasCode(err, noContainer) {
		if _, err := b.client.Create(ctx, nil); !hasCode(err, "ContainerAlreadyExists") && err != nil {
			return wrapError(err, "creating the container", blobRole)
		}
		err = upload()
	}
	return wrapError(err, "writing a blob", blobRole)
}

func (b *blobs) Get(ctx context.Context, name string) ([]byte, error) {
	if err := store.CheckBlobName(name); err != nil {
		return nil, err
	}
	resp, err := b.client.NewBlobClient(name).DownloadStream(ctx, nil)
	if hasCode(err, noBlob, noContainer) {
		return nil, store.ErrNotFound
	}
	if err != nil {
		return nil, wrapError(err, "reading a blob", blobRole)
	}
	body := resp.NewRetryReader(ctx, nil)
	var size int64
	if resp.ContentLength != nil {
		size = *resp.ContentLength
	}
	if err := store.ReserveBlob(ctx, size); err != nil {
		return nil, errors.Join(err, body.Close())
	}
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = data.ReadFrom(body)
	if err := errors.Join(err, body.Close()); err != nil {
		return nil, wrapError(err, "reading a blob", blobRole)
	}
	return data.Bytes(), nil
}

func (b *blobs) Delete(ctx context.Context, name string) error {
	if err := store.CheckBlobName(name); err != nil {
		return err
	}
	_, err := b.client.NewBlobClient(name).Delete(ctx, nil)
	if hasCode(err, noBlob, noContainer) {
		return nil
	}
	return wrapError(err, "deleting a blob", blobRole)
}

func (b *blobs) List(ctx context.Context, folder string) ([]string, error) {
	if err := store.CheckBlobName(folder); err != nil {
		return nil, err
	}
	var names []string
	options := &container.ListBlobsFlatOptions{Prefix: new(folder + "/")}
	for pager := b.client.NewListBlobsFlatPager(options); pager.More(); {
		page, err := pager.NextPage(ctx)
		if hasCode(err, noContainer) {
			return nil, nil
		}
		if err != nil {
			return nil, wrapError(err, "listing blobs", blobRole)
		}
		for _, blob := range page.Segment.BlobItems {
			names = append(names, *blob.Name)
		}
	}
	return names, nil
}
