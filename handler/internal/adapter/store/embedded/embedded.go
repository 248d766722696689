// Package embedded implements the store for a single process, with a bbolt file for the table and one file for each
// blob.
//
// It enforces the limits of Table storage, so that anything that works here also works on Azure.
package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

const (
	privateDir  = 0o700
	privateFile = 0o600
	// lockWait lets a process that is being restarted finish closing.
	lockWait = 500 * time.Millisecond
)

// ErrInUse means that another process has the directory open.
var ErrInUse = errors.New("another process is using it; stop that process, or choose another directory")

// DB is an open data directory.
type DB struct {
	table *table
	blobs *blobs
}

// Open opens the store in dir, creating it if need be. A write is on disk when it returns.
func Open(dir string) (*DB, error) { return open(dir, true) }

// OpenScratch is [Open] for data that need not survive a power cut, such as a test's. It never waits for the disk.
func OpenScratch(dir string) (*DB, error) { return open(dir, false) }

// Store returns the table and the blobs.
func (db *DB) Store() store.Store { return store.Store{Table: db.table, Blobs: db.blobs} }

// Close releases the directory.
func (db *DB) Close() error { return db.table.bolt.Close() }

func open(dir string, durable bool) (*DB, error) {
	bolt, err := openBolt(dir, durable)
	if err != nil {
		return nil, fmt.Errorf("opening the store in %s: %w", dir, err)
	}
	db := &DB{table: &table{bolt: bolt}, blobs: &blobs{dir: filepath.Join(dir, "blobs"), durable: durable}}
	if err := errors.Join(db.table.prepare(), db.blobs.prepare()); err != nil {
		return nil, fmt.Errorf("preparing the store in %s: %w", dir, errors.Join(err, db.Close()))
	}
	return db, nil
}

// openBolt opens the table's file. The lock that bbolt takes on that file protects the whole directory.
func openBolt(dir string, durable bool) (*bbolt.DB, error) {
	if err := os.MkdirAll(dir, privateDir); err != nil {
		return nil, err
	}
	options := &bbolt.Options{Timeout: lockWait, NoSync: !durable, NoGrowSync: !durable}
	bolt, err := bbolt.Open(filepath.Join(dir, "table.db"), privateFile, options)
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrInUse
	}
	return bolt, err
}
