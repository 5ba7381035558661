package users

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/core/db"
)

// SessionLife is how long a person stays signed in to the dashboard.
const SessionLife = 12 * time.Hour

// Identity is who a request comes from. The zero value is nobody, who may do nothing.
type Identity struct {
	Name string
	Role Role
	// IsUser is false for a holder of the operator's token, whose name is whatever they typed.
	IsUser bool
}

// Identity returns the user as the maker of a request.
func (u *User) Identity() Identity { return Identity{Name: u.Name, Role: u.Role, IsUser: true} }

// StartSession signs in a user whom CheckPassword returned. A session is known by a digest of its cookie.
func (s *Store) StartSession(ctx context.Context, digest []byte, checked *User) error {
	return s.writeIfStillRight(ctx, checked, func(tx *db.Tx) error { return insertSession(tx, digest, "", checked.key) })
}

// StartTokenSession signs in a holder of the operator's token, under a name of their choice.
func (s *Store) StartTokenSession(ctx context.Context, digest []byte, person string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error { return insertSession(tx, digest, person, "") })
}

func insertSession(tx *db.Tx, digest []byte, person, userKey string) error {
	now := time.Now()
	if err := tx.Exec(`DELETE FROM sessions WHERE expires_at <= $1`, now); err != nil {
		return fmt.Errorf("remove old sessions: %w", err)
	}
	err := tx.Exec(`INSERT INTO sessions (digest, person, user_key, expires_at) VALUES ($1, $2, $3, $4)`,
		digest, person, userKey, now.Add(SessionLife))
	if err != nil {
		return fmt.Errorf("store the session: %w", err)
	}
	return nil
}

// FindSession returns who has a session, with their present role. It returns nobody if the session has ended.
func (s *Store) FindSession(ctx context.Context, digest []byte) (Identity, error) {
	var person string
	var user User
	err := db.Optional(s.db.Read(ctx).Query(`
		SELECT s.person, COALESCE(u.name, ''), COALESCE(u.role, '')
		FROM sessions s LEFT JOIN users u ON u.name_key = s.user_key
		WHERE s.digest = $1 AND s.expires_at > $2`, digest, time.Now()).Scan(&person, &user.Name, &user.Role))
	switch {
	case err != nil:
		return Identity{}, fmt.Errorf("look up the session: %w", err)
	case user.Name != "":
		return user.Identity(), nil
	case person != "":
		return Identity{Name: person, Role: Operator}, nil
	}
	return Identity{}, nil
}

// EndSession signs out whoever has a session.
func (s *Store) EndSession(ctx context.Context, digest []byte) error {
	err := s.db.Write(ctx, func(tx *db.Tx) error { return tx.Exec(`DELETE FROM sessions WHERE digest = $1`, digest) })
	if err != nil {
		return fmt.Errorf("end the session: %w", err)
	}
	return nil
}
