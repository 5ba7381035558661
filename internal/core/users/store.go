package users

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/usererr"
)

// User is a person with credentials of their own.
type User struct {
	Name      string
	Role      Role
	CreatedAt time.Time

	key          string
	passwordHash string
	tokenDigest  string
}

// HasToken reports whether the user has a token for the API.
func (u *User) HasToken() bool { return u.tokenDigest != "" }

const selectUsers = `SELECT name, role, created_at, name_key, password_hash, token_digest FROM users `

func (u *User) columns() []any {
	return []any{&u.Name, &u.Role, &u.CreatedAt, &u.key, &u.passwordHash, &u.tokenDigest}
}

// Store keeps users and sessions. It caches nothing, so a change counts from the next request, on every node.
type Store struct {
	db *db.DB
	// hashing lets one password be checked at a time, so that a flood of guesses takes at most one core.
	hashing *semaphore.Weighted
}

// NewStore returns the store of a database.
func NewStore(database *db.DB) *Store {
	return &Store{db: database, hashing: semaphore.NewWeighted(1)}
}

// findOne returns the user who meets a condition, or nil.
func findOne(r db.Reader, condition string, args ...any) (*User, error) {
	var u User
	err := r.Query(selectUsers+`WHERE `+condition, args...).Scan(u.columns()...)
	if errors.Is(err, db.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("look up a user: %w", err)
	}
	return &u, nil
}

func findByName(r db.Reader, name string) (*User, error) {
	return findOne(r, `name_key = $1`, keyOf(name))
}

// Find returns the user with a name, in any letter case, or nil.
func (s *Store) Find(ctx context.Context, name string) (*User, error) {
	return findByName(s.db.Read(ctx), name)
}

// List returns all users, by name.
func (s *Store) List(ctx context.Context) ([]User, error) {
	all, err := db.All(s.db.Read(ctx).Query(selectUsers+`ORDER BY name_key`), (*User).columns)
	if err != nil {
		return nil, fmt.Errorf("list the users: %w", err)
	}
	return all, nil
}

// Add stores a new user.
func (s *Store) Add(ctx context.Context, name string, role Role, password string) (*User, error) {
	name, err := parseName(name)
	if err != nil {
		return nil, err
	}
	hash, err := hashPassword(name, password)
	if err != nil {
		return nil, err
	}
	u := &User{Name: name, Role: role, CreatedAt: time.Now(), key: keyOf(name), passwordHash: hash}
	return u, s.write(ctx, name, func(tx *db.Tx, existing *User) error {
		if existing != nil {
			return usererr.New(usererr.ErrConflict, "there is already a user called %s; change that one, or choose another name", existing.Name)
		}
		return tx.Exec(`INSERT INTO users (name_key, name, role, password_hash, created_at) VALUES ($1, $2, $3, $4, $5)`,
			u.key, u.Name, u.Role, u.passwordHash, u.CreatedAt)
	})
}

// SetRole changes a user's role. Their sessions and their token go on, with the new role.
func (s *Store) SetRole(ctx context.Context, name string, role Role) (*User, error) {
	return s.change(ctx, name, func(tx *db.Tx, u *User) error {
		u.Role = role
		return tx.Exec(`UPDATE users SET role = $2 WHERE name_key = $1`, u.key, role)
	})
}

// Remove deletes a user, with their sessions and their token. What they did keeps their name.
func (s *Store) Remove(ctx context.Context, name string) (*User, error) {
	return s.change(ctx, name, func(tx *db.Tx, u *User) error {
		if err := tx.Exec(`DELETE FROM sessions WHERE user_key = $1`, u.key); err != nil {
			return err
		}
		return tx.Exec(`DELETE FROM users WHERE name_key = $1`, u.key)
	})
}

// change is write for a user who must exist. It returns the user as alter left them.
func (s *Store) change(ctx context.Context, name string, alter func(*db.Tx, *User) error) (changed *User, err error) {
	err = s.write(ctx, name, func(tx *db.Tx, u *User) error {
		if u == nil {
			return usererr.New(usererr.ErrNotFound, "there is no user called %.80q", name)
		}
		changed = u
		return alter(tx, u)
	})
	return changed, err
}

// write runs a transaction that holds the lock on a name, and gives it the user of that name, or nil.
func (s *Store) write(ctx context.Context, name string, alter func(*db.Tx, *User) error) error {
	err := s.db.Write(ctx, func(tx *db.Tx) error {
		if err := tx.Lock("user " + keyOf(name)); err != nil {
			return err
		}
		u, err := findByName(tx.Reader, name)
		if err != nil {
			return err
		}
		return alter(tx, u)
	})
	if err != nil {
		return fmt.Errorf("store a change to a user: %w", err)
	}
	return nil
}
